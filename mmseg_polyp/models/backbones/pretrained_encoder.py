"""The base class of the backbones that wrap a network of another library."""

from collections.abc import Mapping

from mmengine.model import BaseModule
from torch import Tensor

from .backbone_weights import BackboneWeights


class PretrainedEncoder(BaseModule):
    """A backbone that is built offline, and loads pretrained weights only in ``init_weights``."""

    def init_weights(self) -> None:
        # The library has initialized its own layers, so mmengine must not recurse into them.
        if self.init_cfg:
            BackboneWeights(self.init_cfg["checkpoint"])(self)

    def load_pretrained_weights(self, checkpoint: str) -> Mapping[str, Tensor]:
        """Return the weights of a hub name or a local path, under this module's state-dict keys."""
        raise NotImplementedError
