"""The rule that filters the connected components of a frame that is not tracked. Torch-free."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mmseg_polyp.errors import ConfigError

from .components import MAX_CONFIDENCE, probability_to_logit, select_components, suppress_pixels

# The keys are stored in configs, model files and ONNX files.
_FIELD_NAMES_BY_KEY = {"confidence": "min_confidence", "area": "min_area"}


@dataclass(frozen=True)
class StillRule:
    """The parsed ``test_cfg.stills`` of a model.

    It applies to still images, and to video frames if there is no track rule. A connected
    component is kept if it passes both limits.

    Attributes:
        min_confidence: Key ``confidence``. The probability that the component's peak must exceed.
        min_area: Key ``area``. Its minimum area, as a fraction of the network's input.
    """

    min_confidence: float = 0.0
    min_area: float = 0.0

    @classmethod
    def from_test_cfg(cls, test_cfg: Mapping | None) -> StillRule | None:
        """Parse the ``stills`` entry of a segmentor's ``test_cfg``. Return None if it has none."""
        return cls.from_dict((test_cfg or {}).get("stills"))

    @classmethod
    def from_dict(cls, options: Mapping | None) -> StillRule | None:
        """Parse the value of ``test_cfg.stills``. Return None if it is None or empty.

        Raises:
            ConfigError: If a key is unknown, or a value is out of range.
        """
        if not options:
            return None
        try:
            rule = cls(**{_FIELD_NAMES_BY_KEY[key]: options[key] for key in options})
            if 0 <= rule.min_confidence < MAX_CONFIDENCE and 0 <= rule.min_area < 1:
                return rule
        except KeyError, TypeError:
            pass
        raise ConfigError(
            f"test_cfg.stills accepts confidence (in [0, {MAX_CONFIDENCE})) and area (a fraction "
            f"of the view, in [0, 1)). Got {options}"
        )

    def to_dict(self) -> dict[str, float]:
        """Serialize the rule with the keys of ``test_cfg.stills``."""
        return {key: getattr(self, name) for key, name in _FIELD_NAMES_BY_KEY.items()}

    def filter_logits(self, logits: np.ndarray, threshold: float) -> np.ndarray:
        """Return (h, w) ``logits`` with the rejected components just below ``threshold``."""
        logit_threshold = probability_to_logit(threshold)
        foreground = logits > logit_threshold
        is_confident = logits > probability_to_logit(max(self.min_confidence, threshold))
        is_kept = select_components(foreground, is_confident, self.min_area)
        return suppress_pixels(logits, foreground & ~is_kept, logit_threshold)
