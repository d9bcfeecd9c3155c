"""Keep or suppress the connected components of a map of logits. Torch-free."""

import cv2
import numpy as np

MAX_CONFIDENCE = 0.99999  # Higher probabilities are hardly distinguishable in float32.
# A suppressed component is set this far below the threshold, so that thresholding a saved
# probability map gives the same mask.
SUPPRESSION_MARGIN = 0.01


def probability_to_logit(probability: float) -> float:
    """Compute the inverse sigmoid of a ``probability`` in (0, 1)."""
    return float(np.log(probability) - np.log1p(-probability))


def select_components(
    foreground: np.ndarray,
    is_confident: np.ndarray,
    min_area: float,
    is_tracked: np.ndarray | None = None,
) -> np.ndarray:
    """Return the (h, w) boolean mask of the connected components to keep.

    Args:
        foreground: The (h, w) boolean mask of all components.
        is_confident: (h, w). A component with such a pixel is kept if it is large enough.
        min_area: That minimum size, as a fraction of h * w.
        is_tracked: (h, w). A component with such a pixel is kept, whatever its size.
    """
    is_kept = np.zeros_like(foreground)
    if not foreground.any():
        return is_kept
    label_count, label_map = cv2.connectedComponents(foreground.view(np.uint8))
    labels = label_map[foreground]
    is_label_kept = np.bincount(labels[is_confident[foreground]], minlength=label_count) > 0
    if min_area:
        is_label_kept &= np.bincount(labels, minlength=label_count) >= min_area * foreground.size
    if is_tracked is not None:
        is_label_kept[labels[is_tracked[foreground]]] = True
    is_kept[foreground] = is_label_kept[labels]
    return is_kept


def suppress_pixels(
    logits: np.ndarray, is_suppressed: np.ndarray, logit_threshold: float
) -> np.ndarray:
    """Return a copy of (h, w) ``logits`` that is just below the threshold where suppressed."""
    filtered_logits = logits.copy()
    filtered_logits[is_suppressed] = logit_threshold - SUPPRESSION_MARGIN
    return filtered_logits
