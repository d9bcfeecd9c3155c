"""Layer-wise learning rate decay for non-hierarchical vision transformers."""

import re
from typing import Any

from mmengine.optim import DefaultOptimWrapperConstructor
from mmseg.registry import OPTIM_WRAPPER_CONSTRUCTORS
from torch import nn


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class LayerDecayConstructor(DefaultOptimWrapperConstructor):
    """Decay the learning rate from a transformer backbone's last block to its embeddings.

    Parameters outside the backbone have the optimizer's learning rate. Biases, normalization
    weights and other parameters with fewer than two dimensions have no weight decay.

    Args:
        optim_wrapper_cfg: The config of the optimizer wrapper.
        paramwise_cfg: ``backbone_lr`` is the learning rate of the last block. It is multiplied by
            ``decay`` for each earlier block, and once more for the embeddings.
    """

    def add_params(self, params: list[dict], module: Any, *args: Any, **kwargs: Any) -> None:
        """Append a group to ``params`` for each learning rate and weight decay in ``module``."""
        backbone_learning_rates = self._compute_backbone_learning_rates(module.backbone)
        groups: dict[tuple[float | None, float], list[nn.Parameter]] = {}
        for name, parameter in module.named_parameters():
            if not parameter.requires_grad:
                continue
            learning_rate = backbone_learning_rates.get(name, self.base_lr)
            weight_decay = (self.base_wd or 0.0) if parameter.ndim > 1 else 0.0
            groups.setdefault((learning_rate, float(weight_decay)), []).append(parameter)
        for (learning_rate, weight_decay), parameters in groups.items():
            params.append(dict(params=parameters, lr=learning_rate, weight_decay=weight_decay))

    def _compute_backbone_learning_rates(self, backbone: nn.Module) -> dict[str, float]:
        """Map the full name of each parameter of ``backbone`` to its learning rate."""
        layer_indices = {
            name: _get_layer_index(name) for name, _ in backbone.named_parameters("backbone")
        }
        last_layer_index = max(index or 0 for index in layer_indices.values())
        backbone_lr, decay = self.paramwise_cfg["backbone_lr"], self.paramwise_cfg["decay"]
        learning_rates = {}
        for name, layer_index in layer_indices.items():
            exponent = 0 if layer_index is None else last_layer_index - layer_index
            learning_rates[name] = backbone_lr * decay**exponent
        return learning_rates


def _get_layer_index(parameter_name: str) -> int | None:
    """Return 0 for embeddings, k + 1 for block k, and None for layers after the last block."""
    block_match = re.search(r"\.(?:layers?|blocks)\.(\d+)\.", parameter_name)
    if block_match:
        return int(block_match[1]) + 1
    return 0 if re.search("embed|token", parameter_name) else None
