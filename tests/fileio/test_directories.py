from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmseg_polyp.errors import DatasetError
from mmseg_polyp.fileio.directories import get_natural_sort_key, index_by_stem, list_images


@given(st.lists(st.integers(1, 120)))
def test_natural_sort_orders_digits_numerically(values):
    assert sorted(map(str, values), key=get_natural_sort_key) == list(map(str, sorted(values)))


def test_natural_sort_order_of_case_padding_and_accents_is_stable():
    expected = ["01", "1", "A2", "a2", "a10", "a²", "B", "z", "é"]
    assert sorted(reversed(expected), key=get_natural_sort_key) == expected


def test_list_images_skips_hidden_files_and_other_entries():
    for name in ("10.png", "2.JPG", ".hidden.png", "notes.txt"):
        Path(name).touch()
    Path("directory.png").mkdir()
    assert [path.name for path in list_images(Path())] == ["2.JPG", "10.png"]


def test_list_images_applies_sort_key_to_stem():
    for name in ("1.png", "2.png"):
        Path(name).touch()
    paths = list_images(Path(), sort_key=lambda stem: (-int(stem),))
    assert [path.name for path in paths] == ["2.png", "1.png"]


def test_index_by_stem_rejects_unicode_equivalent_stems():
    with pytest.raises(DatasetError, match="same stem"):
        index_by_stem([Path("\u00e9.png"), Path("e\u0301.jpg")])
