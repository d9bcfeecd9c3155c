import re
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from helpers import generate_frames, generate_sample, run_command, save_image, write_video

from mmseg_polyp.data_index import AnnotationImporter, index_dataset
from mmseg_polyp.data_index.converters import ImportParameterError, importer
from mmseg_polyp.errors import DatasetError
from mmseg_polyp.fileio.images import read_image
from mmseg_polyp.fileio.masks import read_mask
from mmseg_polyp.fileio.video_reader import read_video

# For each source: the masks after the first frame's, the split and the clip.
EXPECTED_METADATA = {
    "coco/annotations/instances_train.json": ([""], "train", ""),
    "coco": ([""], "train", ""),
    "labelme": (["none", ""], "", ""),
    "cvat": (["", ""], "", "cvat"),
    "colourless": (["", ""], "", "colourless"),
    "cvat.zip": (["", ""], "", "cvat"),
}


def prepare_source(exports_directory, name):
    if name == "cvat.zip":
        return shutil.make_archive("cvat", "zip", exports_directory / "cvat")
    return exports_directory / name


@pytest.mark.parametrize("source_name", EXPECTED_METADATA)
def test_import_matches_annotation_tool(source_name, exports_directory, import_and_check):
    frames = import_and_check(prepare_source(exports_directory, source_name), "--labels", "POLYP")
    format_name = re.match(r"\w+", source_name)[0]
    with np.load(exports_directory / "expected.npz") as expected_masks:
        assert (read_mask(frames[0].mask_path) == expected_masks[format_name]).all()
    other_masks = [frame.mask for frame in frames[1:]]
    assert (other_masks, frames[0].split, frames[0].clip) == EXPECTED_METADATA[source_name]
    for frame in frames:
        assert read_image(Path(frame.image_path))[1, 1].tolist() == [4, 5, 2]
    assert not list(Path("out").glob(".*"))


@pytest.mark.parametrize("source_name", EXPECTED_METADATA)
def test_multiple_labels_require_labels_option(source_name, exports_directory, get_import_error):
    error = get_import_error(prepare_source(exports_directory, source_name))
    assert "the labels are: polyp, snare." in error
    assert "--labels" in error


def test_library_error_names_parameter_instead_of_flag(exports_directory):
    with pytest.raises(ImportParameterError, match="Set labels") as error_info:
        AnnotationImporter(exports_directory / "cvat", Path("out")).import_dataset()
    assert "--" not in str(error_info.value)


def test_multiple_polyp_labels_are_merged(exports_directory, import_and_check):
    frames = import_and_check(exports_directory / "cvat", "--labels", "polyp", "snare")
    with np.load(exports_directory / "expected.npz") as expected_masks:
        polyp_area = expected_masks["cvat"].sum()
    snare_area = 13 * 38
    assert read_mask(frames[0].mask_path).sum() == polyp_area + snare_area
    assert read_mask(frames[2].mask_path).sum() == snare_area


def test_empty_option_records_frames_as_unlabeled(exports_directory, import_and_check):
    options = ("--labels", "polyp", "snare", "--empty", "unlabelled")
    frames = import_and_check(exports_directory / "cvat", *options)
    assert [frame.mask == "" for frame in frames] == [False, True, False]


def test_background_labels_are_reported(exports_directory, import_and_check, capsys):
    import_and_check(exports_directory / "labelme", "--labels", "polyp")
    assert "counted as background: snare" in capsys.readouterr().out


@pytest.fixture
def video_path():
    """A video of 6 frames. ``masks`` has a polyp for frame 2 and an empty mask for frame 6."""
    _, mask = generate_sample(0)
    save_image("masks/frame_2.png", mask)
    save_image("masks/frame_6.png", np.zeros_like(mask))
    return write_video("case3.mp4", generate_frames(6, (64, 48)))


def test_frame_number_after_video_end_is_rejected(video_path, get_import_error):
    assert "--first-frame 1" in get_import_error(video_path, "--masks", "masks")


def test_video_import_writes_every_frame(video_path, import_and_check):
    frames = import_and_check(video_path, "--masks", "masks", "--first-frame", 1)
    assert [Path(frame.mask).name for frame in frames] == ["", "000002.png", "", "", "", "none"]
    for frame, video_frame in zip(frames, read_video(video_path), strict=True):
        assert frame.clip == "case3"
        assert (read_image(Path(frame.image_path)) == video_frame.image).all()


def test_video_without_masks_is_polyp_free_only_if_stated(
    video_path, get_import_error, import_and_check
):
    assert "--empty polyp-free" in get_import_error(video_path)
    frames = import_and_check(video_path, "--empty", "polyp-free")
    assert [(frame.clip, frame.mask) for frame in frames] == [("case3", "none")] * 6


def test_video_import_records_frame_times(video_path, import_frames):
    frames = import_frames("masks", video_path=Path(video_path), first_frame=1)
    expected_times = [float(frame.timing.timestamp) for frame in read_video(video_path)]
    assert [frame.time for frame in frames] == pytest.approx(expected_times)


def test_labelled_only_writes_stills_of_one_patient(video_path, import_and_check):
    frames = import_and_check(video_path, "--masks", "masks", "--first-frame", 1, "--labelled-only")
    assert [(frame.name, frame.clip, frame.patient) for frame in frames] == [
        ("000002", "", "case3"),
        ("000006", "", "case3"),
    ]
    assert len(list(Path("out/images").rglob("*.png"))) == 2
    assert (read_image(Path(frames[0].image_path)) == list(read_video(video_path))[1].image).all()


def test_sigterm_leaves_no_output(video_path, monkeypatch):
    monkeypatch.setattr(
        importer, "finalize_records", lambda *_: signal.raise_signal(signal.SIGTERM)
    )
    options = ("--masks", "masks", "--first-frame", 1, "--out", "out")
    assert run_command("data", "import", video_path, *options) == 130
    assert not Path("out").exists()


def test_output_of_killed_import_is_no_dataset_and_is_reusable(video_path, monkeypatch):
    finalize_records = importer.finalize_records

    def copy_output(*args):
        # SIGKILL would leave the directory as it is now.
        shutil.copytree("out", "killed", dirs_exist_ok=True)
        return finalize_records(*args)

    options = ("--masks", "masks", "--first-frame", 1, "--out")
    with monkeypatch.context() as patch:
        patch.setattr(importer, "finalize_records", copy_output)
        assert run_command("data", "import", video_path, *options, "out") == 0
    assert len(list(Path("killed").rglob("*.png"))) == 7
    with pytest.raises(DatasetError, match="no images"):
        index_dataset(Path("killed"))
    assert run_command("data", "import", video_path, *options, "killed") == 0
    assert sorted(path.name for path in Path("killed").iterdir()) == [
        "images",
        "manifest.csv",
        "masks",
    ]


def test_directory_names_state_splits_and_clips(exports_directory):
    for directory in ("train/case1_1", "test"):
        shutil.copytree(exports_directory / "labelme", f"in/{directory}")
    assert run_command("data", "import", "in", "--labels", "polyp", "--out", "out") == 0
    frames = index_dataset(Path("out")).frames
    assert [(frame.split, frame.clip, frame.patient) for frame in frames[::3]] == [
        ("test", "", ""),
        ("train", "case1_1", "case1"),
    ]


@pytest.fixture
def ambiguous_source(exports_directory):
    """A source whose directory names do not state whether they are patients."""
    for directory in ("MRN0012/left", "MRN0012/right", "Ward 4"):
        shutil.copytree(exports_directory / "labelme", f"in/study/{directory}")
    return "in"


def test_ambiguous_directories_require_patients_option(ambiguous_source, get_import_error):
    error = get_import_error(ambiguous_source, "--labels", "polyp")
    assert "such as MRN0012" in error
    assert "--patients folders" in error


@pytest.mark.parametrize(
    ("option_value", "expected_patients"), [("folders", {"MRN0012", "Ward 4"}), ("unknown", {""})]
)
def test_patients_option_determines_patients(ambiguous_source, option_value, expected_patients):
    options = ("--labels", "polyp", "--patients", option_value, "--out", "out")
    assert run_command("data", "import", ambiguous_source, *options) == 0
    assert {frame.patient for frame in index_dataset(Path("out")).frames} == expected_patients
