import pytest

from mmseg_polyp.data_index.name_groups import get_name_key
from mmseg_polyp.data_index.records import FrameRecord


@pytest.mark.parametrize("stem", ["patient12a", "Patient12img1", "patient_id_012_left"])
def test_patient_number_is_parsed_before_letters_and_after_id(stem):
    expected_key = get_name_key(FrameRecord("other.jpg", "", patient="patient12"))
    assert get_name_key(FrameRecord(f"{stem}.jpg", "")) == expected_key
