"""Compare label names, and select those that count as polyp."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

from mmseg_polyp.errors import DatasetError

from ..layouts.name_patterns import POLYP_FREE_PATTERN
from .annotations import Annotations, ImportParameterError, LabelSelection

BACKGROUND_LABELS = {"background", "_background_", "__background__"}
NEGATED_LABEL_PATTERN = re.compile(r"(non?|not|without)[ _-]?(a )?polyps?|(normal|healthy)(\W.*)?")
# polpy, plyp and polyps all have a ratio of at least 0.8 with polyp.
MIN_TYPO_SIMILARITY = 0.7


def normalize_label(label: object) -> str:
    """Return the form in which labels are compared: no case, Unicode form or extra whitespace."""
    return " ".join(unicodedata.normalize("NFKC", str(label).casefold()).split())


def parse_label(label: object) -> str:
    """Normalize the label of a shape. Without a label, a polyp would become background."""
    if label is None or not normalize_label(label):
        raise ValueError(f"the label must be a name, got {label!r}")
    return normalize_label(label)


def has_polyp_free_label(labels: Iterable[str]) -> bool:
    """Return whether one of ``labels`` states that there is no polyp, as ``no polyp`` does."""
    return any(map(POLYP_FREE_PATTERN.fullmatch, labels))


def select_labels(
    annotations: Annotations, labels: Sequence[str], background_labels: Sequence[str]
) -> LabelSelection:
    """Validate and normalize the user's choice of labels.

    Args:
        annotations: The source.
        labels: The labels that count as polyp. Optional if ``annotations`` has one label.
        background_labels: The labels that are certainly not polyp.
    """
    polyp = set(map(normalize_label, labels))
    background = set(map(normalize_label, background_labels))
    if polyp & background:
        raise DatasetError(f"{min(polyp & background)} is in both labels and background_labels")
    if annotations.labels is None:
        return LabelSelection(polyp, background)
    background |= BACKGROUND_LABELS - polyp
    label_list = ", ".join(sorted(annotations.labels)) or "none"
    unknown_labels = polyp - annotations.labels - annotations.unused_labels
    if unknown_labels and annotations.labels:
        raise DatasetError(f"unknown label {min(unknown_labels)}. The labels are: {label_list}")
    other_labels = {
        label
        for label in annotations.labels - polyp - background
        if not has_polyp_free_label([label])
    }
    if polyp:
        _reject_typos(other_labels, polyp)
        return LabelSelection(polyp, background)
    # If polyp is declared but unused, the only label in use is something else.
    is_other_object = "polyp" in annotations.unused_labels and not all(
        _is_similar(label, "polyp") for label in other_labels
    )
    is_negated = any(map(NEGATED_LABEL_PATTERN.fullmatch, other_labels))
    if len(other_labels) > 1 or is_other_object or is_negated:
        raise ImportParameterError(
            f"the labels are: {label_list}. Set labels to those that count as polyp",
            parameters=["labels"],
        )
    return LabelSelection(other_labels, background)


def _reject_typos(other_labels: set[str], polyp_labels: set[str]) -> None:
    similar_labels = [
        label
        for label in sorted(other_labels)
        if any(_is_similar(label, polyp_label) for polyp_label in polyp_labels)
    ]
    if similar_labels:
        raise ImportParameterError(
            f"{', '.join(map(repr, similar_labels))} may be another spelling of "
            f"{' or '.join(sorted(polyp_labels))}. Add each to labels or to background_labels",
            parameters=["labels", "background_labels"],
        )


def _is_similar(label: str, polyp_label: str) -> bool:
    if label.isdigit():
        return False
    return (
        polyp_label in label
        or SequenceMatcher(a=label, b=polyp_label).ratio() >= MIN_TYPO_SIMILARITY
    )
