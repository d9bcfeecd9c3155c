from pathlib import Path

from helpers import write_labeled_images

from mmseg_polyp.data_index import index_dataset


def test_frame_numbers_determine_patients():
    frame_numbers = [1, 25, 26, 50, 51, 612]
    write_labeled_images("CVC-ClinicDB/Original", "CVC-ClinicDB/Ground Truth", frame_numbers)
    patients = [frame.patient for frame in index_dataset(Path("CVC-ClinicDB")).frames]
    assert patients == [f"ClinicDB/video{number}" for number in (1, 1, 2, 2, 3, 29)]
