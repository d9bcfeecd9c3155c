"""The transform that adds a random colonoscopy artifact."""

from collections.abc import Sequence

import numpy as np
from mmseg.registry import TRANSFORMS
from numpy.random import Generator

from ..synthetic.artifacts import ARTIFACT_FUNCTIONS
from .base_random_transform import BaseRandomTransform, ImageAndMask


@TRANSFORMS.register_module()
class RandomArtefacts(BaseRandomTransform):
    """Add one synthetic artifact to the image.

    Required Keys:

    - img
    - gt_seg_map

    Modified Keys:

    - img

    Args:
        prob: The probability of applying the transform.
        kinds: The artifacts to sample from: ``"blur"``, ``"glare"``, ``"occlusion"`` and
            ``"bubbles"``.
        strength: The maximum strength, in [0, 1].
    """

    def __init__(
        self,
        prob: float = 0.3,
        kinds: Sequence[str] = tuple(ARTIFACT_FUNCTIONS),
        strength: float = 0.4,
    ):
        super().__init__(prob)
        self.kinds = list(kinds)
        self.strength = strength

    def augment_pair(self, image: np.ndarray, mask: np.ndarray, rng: Generator) -> ImageAndMask:
        add_artifact = ARTIFACT_FUNCTIONS[rng.choice(self.kinds)]
        return add_artifact(image, rng, rng.uniform(0, self.strength)), mask
