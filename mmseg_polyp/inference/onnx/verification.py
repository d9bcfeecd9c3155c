"""Compare a traced graph with the network that it was traced from."""

from collections.abc import Sequence

import numpy as np
import torch

from mmseg_polyp.errors import PolypError
from mmseg_polyp.utils.resizing import convert_to_batch

from ..backends.openvino_backend import OpenVINOBackend
from ..network import Network

# Relative to the largest logit. Rounding in float32 is about a thousand times smaller.
LOGIT_TOLERANCE = 0.01


@torch.no_grad()
def verify_openvino_graph(network: Network, content: bytes, input_shape: Sequence[int]) -> None:
    """Raise ``PolypError`` unless OpenVINO computes ``network``'s logits for a first frame.

    Args:
        network: The network, in float32 on the CPU.
        content: Its serialized graph.
        input_shape: The (h, w, 3) shape for which it was traced.
    """
    image = np.random.default_rng(0).integers(256, size=input_shape, dtype=np.uint8)
    frame = convert_to_batch(image)
    expected = network(frame, *network.create_initial_state(frame))[0][0, 0].numpy()
    actual = OpenVINOBackend(content, "float32", use_cache=False)(image).logits
    # A NaN in both outputs is a fault of the weights, which the stream reports.
    tolerance = LOGIT_TOLERANCE * np.abs(np.nan_to_num(expected)).max()
    if not np.allclose(actual, expected, rtol=0, atol=tolerance, equal_nan=True):
        raise PolypError(
            f"OpenVINO's logits differ from torch's by {np.abs(actual - expected).max():.2g}: "
            "use the torch backend"
        )
