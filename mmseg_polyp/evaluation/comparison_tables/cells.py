"""Cell formats that the comparison tables share."""

from collections.abc import Mapping, Sequence
from math import isnan
from typing import NamedTuple

import numpy as np

from ..functional import LOWER_IS_BETTER
from ..functional.jackknife import Estimate
from ..method_scores import MethodScore
from ..tables import BoldText, format_score

SCORE_DIGITS = 3
MIN_DISPLAYED_P_VALUE = 0.001
SIGNIFICANCE_MARK = "†"


class Cell(NamedTuple):
    """The rounded text of a cell, and its text in CSV."""

    text: str
    csv_text: str


def format_exact(value: float, sign: bool = False) -> str:
    """Format ``value`` in full precision, without an exponent. NaN becomes ``-``."""
    return "-" if isnan(value) else np.format_float_positional(value, trim="0", sign=sign)


def create_number_cell(value: float, sign: bool = False) -> Cell:
    """Create a cell for a score or, with ``sign``, for a difference."""
    text = format_score(value, SCORE_DIGITS)
    if sign and not isnan(value):
        text = f"{value:+z.{SCORE_DIGITS}f}"
    return Cell(text, format_exact(value, sign))


def create_interval_cell(estimate: Estimate, sign: bool = False) -> Cell:
    """Create a cell for the confidence interval of ``estimate``."""
    if isnan(estimate.lower):
        return Cell("-", "-")
    lower, upper = (create_number_cell(bound, sign) for bound in (estimate.lower, estimate.upper))
    return Cell(f"({lower.text}, {upper.text})", f"({lower.csv_text}, {upper.csv_text})")


def create_difference_cells(score: MethodScore) -> dict[str, Cell | str]:
    """Create the cells for the difference of ``score`` from its baseline, by column key."""
    if score.baseline is None:
        return {}
    if score.mismatch:
        return {"difference": score.mismatch}
    return {
        "difference": create_number_cell(score.difference.value, sign=True),
        "difference_interval": create_interval_cell(score.difference, sign=True),
        "p_value": _create_p_value_cell(score.difference.p_value),
        "adjusted_p_value": _create_p_value_cell(score.adjusted_p_value),
    }


def arrange_cells(
    headers: Mapping[str, str], records: Sequence[Mapping[str, Cell | str]], is_csv: bool = False
) -> list[list[str]]:
    """Return the values of ``headers``, and a row of each record's cells for their keys."""
    rows = [list(headers.values())]
    for record in records:
        row = []
        for key in headers:
            cell = record.get(key, "")
            if isinstance(cell, Cell):
                cell = cell.csv_text if is_csv else cell.text
            row.append(cell)
        rows.append(row)
    return rows


def format_summary_cells(
    scores: Mapping[str, MethodScore], metric: str, published: Mapping[str, float] | None = None
) -> dict[str, str]:
    """Format one measurement of each method as its mean and standard deviation, the best in bold.

    Ties after rounding are all bold, unless all methods tie. A method that was trained on test
    frames is never bold, and none is if the methods were scored on different data.

    Args:
        scores: By method name.
        metric: Determines whether lower is better.
        published: Further values, by row label.
    """
    cells = {label: format_score(value, SCORE_DIGITS) for label, value in (published or {}).items()}
    candidates = {label: float(text) for label, text in cells.items() if text != "-"}
    for name, score in scores.items():
        cells[name] = format_score(score.estimate.value, SCORE_DIGITS)
        if cells[name] != "-" and not score.method.has_data_leak:
            candidates[name] = float(cells[name])
        if not isnan(score.standard_deviation):
            cells[name] += f" ± {format_score(score.standard_deviation, SCORE_DIGITS)}"
        if score.is_significant:
            cells[name] += SIGNIFICANCE_MARK
    if len(set(candidates.values())) > 1 and not any(score.mismatch for score in scores.values()):
        select_best = min if metric in LOWER_IS_BETTER else max
        best_value = select_best(candidates.values())
        for name, value in candidates.items():
            if value == best_value:
                cells[name] = BoldText(cells[name])
    return cells


def format_exact_summary(score: MethodScore | None) -> list[str]:
    """Format the mean and the standard deviation of ``score`` as two CSV cells."""
    if score is None:
        return ["-", "-"]
    return [format_exact(score.estimate.value), format_exact(score.standard_deviation)]


def _create_p_value_cell(p_value: float) -> Cell:
    if p_value < MIN_DISPLAYED_P_VALUE:
        return Cell(f"<{MIN_DISPLAYED_P_VALUE}", repr(p_value))
    return create_number_cell(p_value)
