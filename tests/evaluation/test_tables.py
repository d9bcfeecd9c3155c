import csv
import io
import re

from hypothesis import given
from hypothesis import strategies as st

from mmseg_polyp.evaluation.tables import (
    BoldText,
    Table,
    format_latex_table,
    format_markdown_table,
    format_table,
    format_terminal_table,
)

MARKUP_TEXT = st.text('=+-@|&\\{}_%$<a1 \n,"', max_size=8)


def create_rows(cell):
    return [["name", "score"], [cell, "1"]]


@given(MARKUP_TEXT)
def test_csv_table_escapes_formulas(text):
    [_, (cell, _)] = csv.reader(io.StringIO(format_table(Table([], create_rows(text)), "csv")))
    assert cell.removeprefix("'") == text
    assert cell == "-" or not cell.startswith(tuple("=+-@"))


@given(MARKUP_TEXT)
def test_markdown_table_escapes_column_separators(text):
    assert re.sub(r"\\.", "", format_markdown_table(create_rows(text))).count("|") == 9


@given(MARKUP_TEXT)
def test_latex_table_escapes_special_characters(text):
    row = format_latex_table(create_rows(text)).splitlines()[3]
    unescaped_text = re.sub(r"\\[&%$_{}]", "", row)
    assert unescaped_text.count("&") == 1
    assert not set(unescaped_text) & set("%$_<|")


def test_terminal_table_aligns_columns_with_duplicate_headers():
    table = format_terminal_table([["", "ci", "ci"], ["  dice", "0.500", ""]])
    assert table.splitlines() == ["        ci     ci", "------  -----  --", "  dice  0.500"]


@given(MARKUP_TEXT)
def test_latex_table_escapes_groups_bold_cells_and_footnotes(text):
    table = Table(create_rows(BoldText(text)), [], [text, "set"], [text])
    unescaped_text = re.sub(r"\\[&%$_{}]", "", format_table(table, "latex"))
    assert unescaped_text.count("&") == 3
    assert unescaped_text.count("{") == unescaped_text.count("}")
    assert not set(unescaped_text) & set("%$_<|")


def test_latex_table_writes_greek_letters_and_relations_in_math_mode():
    assert r"$\Delta$ $\tau$ $\geq$ 1 & 1" in format_latex_table(create_rows("Δ τ ≥ 1"))
