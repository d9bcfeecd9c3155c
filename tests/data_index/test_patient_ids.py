import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmseg_polyp.data_index.patient_ids import normalize_patient_id


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("007", "7"),
        ("12.0", "12"),
        ("12,00", "12"),
        ("ward\u00a07", "ward 7"),
        ("P-007", "p7"),
        ("\uff30\uff17", "P7"),
        ("an\u200bna", "Anna"),
        ("Jose\u0301", "JOSÉ"),
        ("a\u20131", "a-1"),
    ],
)
def test_spellings_of_one_id_are_equal(first, second):
    assert normalize_patient_id(first) == normalize_patient_id(second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("1-12", "11-2"),
        ("1.01", "1.1"),
        ("1.10", "1.1"),
        ("70", "7"),
        ("a/7", "b/7"),
        ("रमा", "राम"),
    ],
)
def test_different_ids_stay_different(first, second):
    assert normalize_patient_id(first) != normalize_patient_id(second)


@given(st.integers(min_value=0), st.integers(min_value=0))
def test_padded_float_equals_only_its_integer(first, second):
    is_equal = normalize_patient_id(f"00{first}.0") == normalize_patient_id(str(second))
    assert is_equal == (first == second)
    assert normalize_patient_id(f"00{first}.0") == str(first)
