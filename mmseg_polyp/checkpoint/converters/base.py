"""The interface of a converter for third-party checkpoints."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence

from mmengine import Config
from torch import Tensor

KeyRules = Sequence[tuple[str, str | Callable[[re.Match], str]]]


class BaseConverter(ABC):
    """Describes how the state dict of a reference implementation maps to ours.

    Attributes:
        key_rules: (pattern, replacement) pairs that, applied in order, rewrite one of our keys to
            the source's key.
        unused_prefixes: Prefixes of the source's keys that its forward pass never reads.
    """

    key_rules: KeyRules
    unused_prefixes: tuple[str, ...]

    @abstractmethod
    def detect_config_name(self, weights: Mapping[str, Tensor]) -> str | None:
        """Return the bundled config that matches ``weights``, or None for another source."""

    def update_config(self, cfg: Config) -> None:  # noqa: B027
        """Change ``cfg`` in place to the preprocessing that the source's weights expect."""

    def convert_tensor(self, key: str, tensor: Tensor) -> Tensor:
        """Return the values to store for the source's ``tensor``, in the same shape."""
        return tensor

    def create_views(self, state_dict: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Return views of our ``state_dict`` under the source's keys and in the source's shapes."""
        views = {}
        for key, tensor in state_dict.items():
            for pattern, replacement in self.key_rules:
                key = re.sub(pattern, replacement, key)
            views[key] = tensor
        return views


def count_keys(weights: Mapping[str, Tensor], prefix: str) -> int:
    """Return the number of keys in ``weights`` that start with ``prefix``."""
    return sum(key.startswith(prefix) for key in weights)
