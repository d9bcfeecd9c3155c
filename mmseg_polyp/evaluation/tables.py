"""Tables in terminal, Markdown, CSV and LaTeX format. Markup in cell text is escaped.

prettytable is not used: its Markdown and LaTeX writers do not escape text, it rejects duplicate
column names, and rendering a table imports wcwidth, which adds about 25 ms to each command.
"""

import math
import re
import textwrap
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from mmseg_polyp.errors import PolypError
from mmseg_polyp.fileio.csv_files import format_csv

from .functional.frame_metrics import DEPLOYED_METRICS, PUBLISHED_METRICS
from .results import Results

# The first row is the header.
Rows = Sequence[Sequence[str]]

METRIC_GROUPS = {"as published": PUBLISHED_METRICS, "as deployed": DEPLOYED_METRICS}
MARKDOWN_SPECIAL_CHARACTERS = re.compile(r"([\\`*_\[\]<>|&~$])")
# pdfLaTeX rejects these characters in text mode.
GREEK_COMMANDS = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
LATEX_MATH_COMMANDS = {
    **dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", GREEK_COMMANDS.split(), strict=True)),
    **{"≤": "leq", "≥": "geq", "≈": "approx", "≠": "neq", "∞": "infty"},
}
LATEX_ESCAPES = str.maketrans(
    {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a row, these would be parsed as arguments of the preceding \\.
        "[": "{[}",
        "*": "{*}",
        "±": r"$\pm$",
        "†": r"$^\dagger$",
    }
    | {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"$\\{command}$" for character, command in LATEX_MATH_COMMANDS.items()}
)

MIN_NOTE_WIDTH = 70


class BoldText(str):
    """The text of a cell that holds a best value."""


class Table(NamedTuple):
    """A table that can be printed in every format.

    Attributes:
        rows: The header and the body, with rounded values.
        csv_rows: The header and the body, with full precision.
        column_groups: A heading above each column, if any. Equal neighbors are merged.
        footnotes: Printed below the table in every format but CSV.
    """

    rows: list[list[str]]
    csv_rows: list[list[str]]
    column_groups: Sequence[str] = ()
    footnotes: Sequence[str] = ()


def format_table(table: Table, table_format: str) -> str:
    """Format ``table`` as ``terminal``, ``markdown``, ``csv`` or ``latex``."""
    if table_format == "csv":
        return format_csv(table.csv_rows)
    if table_format == "latex":
        return format_latex_table(table.rows, table.column_groups, table.footnotes)
    if table_format == "markdown":
        header, *body = table.rows
        if table.column_groups:
            header = [
                f"{group} {name}".strip()
                for group, name in zip(table.column_groups, header, strict=True)
            ]
        footnotes = map(_escape_markdown, table.footnotes)
        return "\n\n".join([format_markdown_table([header, *body]), *footnotes])
    if table_format != "terminal":
        raise PolypError(
            f"table_format must be terminal, markdown, csv or latex, got {table_format!r}"
        )
    lines = [format_terminal_table(table.rows, table.column_groups), *table.footnotes]
    if any(isinstance(cell, BoldText) for row in table.rows for cell in row):
        lines.append("* Best value.")
    return "\n".join(lines)


def format_score(value: float, digits: int = 4) -> str:
    """Format ``value`` with ``digits`` decimals. NaN, for an undefined metric, becomes ``-``."""
    return "-" if math.isnan(value) else f"{value:.{digits}f}"


def format_score_table(results: Results) -> str:
    """Format one column of scores per subset, followed by notes on skipped and polyp-free clips."""
    subsets = results.values()
    rows = [
        ["", *results],
        ["protocol", *(subset.protocol for subset in subsets)],
        ["frames scored", *(str(subset.count_scored_frames()) for subset in subsets)],
    ]
    if any(subset.split for subset in subsets):
        rows.insert(2, ["split", *(subset.split or "-" for subset in subsets)])
    for group_name, metrics in METRIC_GROUPS.items():
        rows.append([group_name, *("" for _ in subsets)])
        for metric in metrics:
            scores = [format_score(subset.scores[metric]) for subset in subsets]
            rows.append([f"  {metric}", *scores])
    lines = [format_terminal_table(rows)]
    for name, subset in results.items():
        skipped_clips = subset.find_skipped_clips()
        if skipped_clips:
            lines.append(
                f"{name}: skipped clips with no mask between their first and last frame: "
                + ", ".join(skipped_clips)
            )
    for name, subset in results.items():
        polyp_free_clips = subset.find_polyp_free_clips()
        if polyp_free_clips:
            lines.append(
                f"{name}: these clips contain no polyp, so they score 0 in the published Dice and "
                f"IoU: {', '.join(polyp_free_clips)}"
            )
    return "\n".join(lines)


def format_terminal_table(rows: Rows, column_groups: Sequence[str] = ()) -> str:
    """Format ``rows`` as left-aligned columns with an underlined header. Bold cells end in *."""
    header, *body = (
        [f"{cell}*" if isinstance(cell, BoldText) else cell for cell in row] for row in rows
    )
    headers = [header]
    if column_groups:
        group_row = []
        for name, span in _merge_column_groups(column_groups):
            group_row += [name, *[""] * (span - 1)]
        headers.insert(0, group_row)
    column_widths = [max(map(len, column)) for column in zip(*headers, *body, strict=True)]
    underline = ["-" * width for width in column_widths]
    lines = []
    for row in (*headers, underline, *body):
        cells = [cell.ljust(width) for cell, width in zip(row, column_widths, strict=True)]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


def format_markdown_table(rows: Rows) -> str:
    """Format ``rows`` as a Markdown pipe table."""
    header, *body = ([_escape_markdown(cell) for cell in row] for row in rows)
    delimiter_row = ["---"] * len(header)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, delimiter_row, *body])


def format_latex_table(
    rows: Rows, column_groups: Sequence[str] = (), footnotes: Sequence[str] = ()
) -> str:
    """Format ``rows`` as a ``tabular`` environment that requires no LaTeX package."""
    column_count = len(rows[0])
    header, *body = (" & ".join(map(_escape_latex, row)) + r" \\" for row in rows)
    lines = [rf"\begin{{tabular}}{{{'l' * column_count}}}"]
    if column_groups:
        group_cells = [
            rf"\multicolumn{{{span}}}{{l}}{{{_escape_latex(name)}}}"
            for name, span in _merge_column_groups(column_groups)
        ]
        lines.append(" & ".join(group_cells) + r" \\")
    lines += [header, r"\hline", *body]
    if footnotes:
        lines.append(r"\hline")
        # An l column does not wrap, so a longer line would widen the table.
        table_width = sum(max(map(len, column)) + 2 for column in zip(*rows, strict=True))
        for line in textwrap.wrap(" ".join(footnotes), max(table_width, MIN_NOTE_WIDTH)):
            lines.append(
                rf"\multicolumn{{{column_count}}}{{l}}{{\footnotesize {_escape_latex(line)}}} \\"
            )
    return "\n".join([*lines, r"\end{tabular}"])


def _merge_column_groups(column_groups: Sequence[str]) -> list[tuple[str, int]]:
    """Return the name and the column count of each run of equal ``column_groups``."""
    return [(name, len(list(columns))) for name, columns in groupby(column_groups)]


def _escape_markdown(cell: str) -> str:
    text = MARKDOWN_SPECIAL_CHARACTERS.sub(r"\\\1", _join_lines(cell))
    return f"**{text}**" if isinstance(cell, BoldText) else text


def _escape_latex(cell: str) -> str:
    text = _join_lines(cell).translate(LATEX_ESCAPES)
    return rf"\textbf{{{text}}}" if isinstance(cell, BoldText) else text


def _join_lines(cell: str) -> str:
    return " ".join(cell.splitlines())
