import shutil

import pytest
from helpers import generate_sample, save_image, write_labeled_images

from mmseg_polyp.data_index import index_dataset


@pytest.fixture(scope="module")
def polypgen_root(tmp_path_factory):
    """A sample of the published layout, with its inconsistent names."""
    root = tmp_path_factory.mktemp("polypgen")
    for center, image_template, box_directory in (
        ("C2", "EndoCV2021_00{}.jpg", "bbox_image_C2"),
        ("C6", "EndoCV2021_00{}_.jpg", "bbox_images_C6"),
    ):
        directory = root / f"data_{center}"
        write_labeled_images(
            directory / f"images_{center}",
            directory / f"masks_{center}",
            [1348, 1349],
            (image_template, "EndoCV2021_00{}_mask.jpg"),
        )
        shutil.copytree(directory / f"images_{center}", directory / box_directory)
    for sequence in ("seq6", "seq7", "seq8", "seq10", "seq16"):
        directory = root / "sequenceData/positive" / sequence
        write_labeled_images(
            directory / f"images_{sequence}",
            directory / f"masks_{sequence}",
            [9, 10],
            ("s_{}.jpg", "s_{}_mask.jpg"),
        )
    save_image(root / "sequenceData/negativeOnly/seq1_neg/1.jpg", generate_sample(0)[0])
    save_image(root / "imagesAll_positive/1.jpg", generate_sample(0)[0])
    return root


def test_centers_and_sequences_determine_splits(polypgen_root, summarize_subsets):
    assert summarize_subsets(polypgen_root) == {
        ("train", "C2"): (1, []),
        ("", "C2"): (1, []),
        ("test", "C6"): (2, []),
        ("train", "polyp-free-sequences"): (1, ["seq1_neg"]),
        ("val", "sequences"): (4, ["seq10", "seq6"]),
        ("train", "sequences"): (4, ["seq7", "seq8"]),
        ("test", "C6-sequences"): (2, ["seq16"]),
    }


def test_sequences_of_one_procedure_share_patient(polypgen_root):
    patients = {frame.clip: frame.patient for frame in index_dataset(polypgen_root).frames}
    assert patients["seq6"] == patients["seq10"] != patients["seq7"] == patients["seq8"]
    assert patients["seq1_neg"]


def test_all_frames_are_paired(polypgen_root):
    assert all(frame.image_path and frame.mask for frame in index_dataset(polypgen_root).frames)


def test_sequence_frames_are_sorted_naturally(polypgen_root):
    frames = index_dataset(polypgen_root).frames
    assert [frame.name for frame in frames if frame.clip == "seq16"] == ["s_9", "s_10"]


def test_auxiliary_directories_give_warning(polypgen_root):
    [warning] = index_dataset(polypgen_root).warnings
    assert "bbox_images_C6/" in warning
    assert "imagesAll_positive/" in warning


def test_single_center_is_one_subset(polypgen_root, summarize_subsets):
    assert list(summarize_subsets(polypgen_root / "data_C6").values()) == [(2, [])]
