import numpy as np
import pytest
from helpers import save_image

from mmseg_polyp.data_index.records import POLYP_FREE, FrameRecord
from mmseg_polyp.errors import DatasetError
from mmseg_polyp.evaluation.calibration import CalibrationLimits, resolve_limits

LIMITS = CalibrationLimits(max_false_events=1)


def create_clips(directory, patients):
    """Return one clip of 0.6 s for each of ``patients``, with a polyp in its first half."""
    mask_path = directory / "mask.png"
    save_image(mask_path, np.eye(8, dtype=np.uint8) * 255)
    return [
        FrameRecord(
            f"{clip_index}/{index}.png",
            str(mask_path) if index < 3 else POLYP_FREE,
            clip=f"clip{clip_index}",
            patient=patient,
            time=index / 10,
        )
        for clip_index, patient in enumerate(patients)
        for index in range(6)
    ]


def test_min_duration_above_every_clip_duration_is_rejected(tmp_path):
    with pytest.raises(DatasetError, match="min_duration=1 s"):
        resolve_limits(create_clips(tmp_path, "ab"), LIMITS, min_duration=1, fps=None)


@pytest.mark.parametrize(("patients", "expects_warning"), [("aa", True), ("ab", False)])
def test_single_patient_is_reported(patients, expects_warning, tmp_path, caplog):
    resolve_limits(create_clips(tmp_path, patients), LIMITS, min_duration=0.5, fps=None)
    assert ("one patient" in caplog.text) == expects_warning
