"""The interface that all back ends implement. No torch."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

type ModelInput = np.ndarray | Tensor
"""An (h, w, 3) RGB network input in [0, 255]. Only a torch back end accepts a tensor."""


class BackendOutput(NamedTuple):
    """The network's output for one frame.

    Attributes:
        logits: The (h, w) foreground logits.
        references: The indices of the reference frames that a video model used.
        state: The state for the next frame. Empty for an image model.
    """

    logits: np.ndarray
    references: tuple[int, ...] = ()
    state: Sequence[Any] = ()


class Backend(Protocol):
    """A network that is prepared for inputs of one shape. It is thread-safe."""

    def __call__(
        self, frame: ModelInput, state: Sequence[Any] = (), concurrent: bool = False
    ) -> BackendOutput:
        """Run the network on one frame.

        Args:
            frame: The (h, w, 3) RGB network input, in [0, 255].
            state: The previous output's state, or an empty one for a new video.
            concurrent: Whether other frames run at the same time and need some of the cores.
        """


class Runtime(NamedTuple):
    """The resolved device, precision and back end. ``str()`` describes them for users.

    Attributes:
        note: A suffix of the description that explains a fallback.
    """

    device: str
    precision: str
    backend: str
    note: str = ""

    def __str__(self) -> str:
        return f"{self.precision} with {self.backend} on {self.device}{self.note}"
