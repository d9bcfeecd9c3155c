"""All commands use the same frames, clips and patients, and no split divides a patient."""

import json
import tempfile
from itertools import count
from pathlib import Path
from unittest.mock import patch

import pytest
from helpers import (
    generate_sample,
    load_test_config,
    run_command,
    run_failing_command,
    save_image,
    write_labeled_images,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from mmengine.registry import init_default_scope
from mmseg.registry import DATASETS

from mmseg_polyp.config.splits import hold_out_validation, select_fold
from mmseg_polyp.data_index import audit
from mmseg_polyp.datasets.wrappers import iter_leaf_datasets
from mmseg_polyp.evaluation.results import read_results

ONE_EPOCH_OPTIONS = ("--cfg-options", "log_level=ERROR", "train_cfg.max_epochs=1")
STILL_TEMPLATES = [
    "{split}/{subset}/images",
    "{subset}/images/{split}",
    "{split}/{subset}/JPEGImages",
]
CLIP_TEMPLATES = ["{split}/{subset}/Frame/{clip}", "{split}/{subset}/{clip}/images"]
MASK_DIRECTORY_NAMES = dict(JPEGImages="SegmentationClass", images="masks", Frame="GT")
# Lists of (image directory template, frame count).
SUBSETS = st.lists(
    st.tuples(st.sampled_from(STILL_TEMPLATES + CLIP_TEMPLATES), st.integers(3, 5)),
    min_size=1,
    max_size=2,
)


def write_dataset(root, subsets_by_split):
    """Write a directory tree, and return the expected (split, clip, patient) of each image path."""
    expected_metadata = {}
    unique_numbers = count()
    case_numbers = count(1)
    for split, subsets in subsets_by_split.items():
        for template, frame_count in subsets:
            subset = f"ward{next(unique_numbers)}"
            case = f"case{next(case_numbers)}"
            is_clip = template in CLIP_TEMPLATES
            for clip in [f"{case}_1", f"{case}_2"] if is_clip else [""]:
                image_directory = Path(template.format(split=split, subset=subset, clip=clip))
                mask_parts = (
                    MASK_DIRECTORY_NAMES.get(part, part) for part in image_directory.parts
                )
                frame_numbers = [next(unique_numbers) for _ in range(frame_count)]
                write_labeled_images(
                    root / image_directory,
                    root.joinpath(*mask_parts),
                    frame_numbers,
                    playing=is_clip,
                )
                for number in frame_numbers:
                    image_path = f"{root}/{image_directory}/{number}.png"
                    expected_metadata[image_path] = (split, clip, case if is_clip else "")
    return expected_metadata


def load_data_list(dataloader_config):
    init_default_scope("mmseg")
    return [
        data_info
        for dataset_config in iter_leaf_datasets(dataloader_config.dataset)
        for data_info in DATASETS.build(dataset_config).load_data_list()
    ]


def load_patients(dataloader_config):
    return {data_info["patient"] for data_info in load_data_list(dataloader_config)}


def read_json(path):
    return json.loads(Path(path).read_text())


@settings(max_examples=8)
@given(SUBSETS, SUBSETS, st.booleans(), st.sampled_from(["demo_pld", "demo_cma"]))
def test_check_train_test_and_score_agree_on_any_layout(
    pld_work_dir, cma_work_dir, train_subsets, test_subsets, use_manifest, config_name
):
    directory = Path(tempfile.mkdtemp(dir="."))
    data_root = (directory / "data").absolute()
    expected = write_dataset(data_root, dict(train=train_subsets, test=test_subsets))
    if use_manifest:
        assert run_command("data", "list", data_root, "--out", directory / "list.csv") == 0
        data_root = directory / "list.csv"

    with patch.object(audit, "inspect_frame", wraps=audit.inspect_frame) as inspect_frame:
        assert run_command("data", "check", data_root, "--out", directory / "check") == 0
    checked_frames = [call.args[0] for call in inspect_frame.call_args_list]
    assert expected == {
        frame.image_path: (frame.split, frame.clip, frame.patient) for frame in checked_frames
    }

    actual = {
        data_info["img_path"]: ("train", data_info["clip"], data_info["patient"])
        for data_info in load_data_list(load_test_config(config_name, data_root).train_dataloader)
    }
    checkpoint = pld_work_dir if config_name == "demo_pld" else cma_work_dir
    options = ("--data-root", data_root, "--work-dir", directory / "run", *ONE_EPOCH_OPTIONS)
    assert run_command("test", config_name, checkpoint, "--out", directory / "test", *options) == 0
    assert run_command("score", directory / "test", data_root, "--out", directory / "score") == 0
    test_results = read_results(directory / "test")
    score_results = read_results(directory / "score")
    assert test_results.keys() == score_results.keys()
    for results in (test_results, score_results):
        frames = [frame for result in results.values() for frame in result.frames]
        evaluated = {frame.image_path: ("test", frame.clip, frame.patient) for frame in frames}
        assert actual.keys().isdisjoint(evaluated)
        assert actual | evaluated == expected
        # A still image has no reference frame other than itself.
        assert all(set(frame.references or ()) <= {0} for frame in frames if not frame.clip)
    for subset, result in test_results.items():
        assert result.protocol == score_results[subset].protocol
        assert result.scores == pytest.approx(score_results[subset].scores, abs=1e-8, nan_ok=True)


def test_unlabeled_frames_are_video_context_but_not_scored(cma_work_dir):
    write_labeled_images("d/Frame/a", "d/GT/a", range(9), playing=True)
    rows = ["image,mask,clip"]
    for number in reversed(range(9)):
        mask = f"d/GT/a/{number}.png" if number in (0, 4, 7) else ""
        rows.append(f"d/Frame/a/{number}.png,{mask},a")
    Path("m.csv").write_text("\n".join(rows))
    options = ("--data-root", "m.csv", "--work-dir", "run", "--out", "out", "--json", "test.json")
    assert run_command("test", "demo_cma", cma_work_dir, *options) == 0
    assert run_command("score", "out", "m.csv", "--json", "score.json") == 0
    assert read_json("test.json")["frames"] == 2
    assert read_json("test.json")["dice"] == pytest.approx(read_json("score.json")["dice"])
    [result] = read_results(Path("out")).values()
    positions = [(frame.stem, frame.position) for frame in result.frames]
    assert positions == [("7", 1), ("4", 4), ("0", 8)]
    assert result.frames[0].references == [0, 1]


@pytest.fixture
def concat_config_path():
    """A config with two datasets in ``d``. Ten patients each have one clip and two still images."""
    for name in ("clips", "stills"):
        write_labeled_images(f"d/{name}/i", f"d/{name}/m", range(30))
        rows = ["image,mask,clip,patient"]
        for number in range(30):
            patient_index, frame_index = divmod(number, 3)
            clip = f"v{patient_index}" if name == "clips" else ""
            if clip or frame_index > 0:
                rows.append(f"i/{number}.png,m/{number}.png,{clip},p{patient_index}")
        Path(f"d/{name}/manifest.csv").write_text("\n".join(rows))
    cfg = load_test_config("demo_cma")
    dataset = cfg.train_dataloader.dataset
    clips = dict(type="RepeatDataset", times=2, dataset=dict(dataset, folder="clips"))
    stills = dict(type="PolypDataset", folder="stills", pipeline=dataset.pipeline, weight=0.5)
    cfg.train_dataloader.dataset = dict(type="ConcatDataset", datasets=[clips, stills])
    cfg.dump("concat.py")
    return "concat.py"


def test_validation_fraction_partitions_patients_across_datasets(concat_config_path):
    cfg = load_test_config(concat_config_path, Path("d"))
    hold_out_validation(cfg, 0.3)
    train_patients = load_patients(cfg.train_dataloader)
    val_patients = load_patients(cfg.val_dataloader)
    assert (len(train_patients), len(val_patients)) == (7, 3)
    assert train_patients.isdisjoint(val_patients)


def test_folds_partition_patients_across_datasets(concat_config_path):
    all_test_patients = []
    for fold in (1, 2, 3):
        cfg = load_test_config(concat_config_path, Path("d"))
        select_fold(cfg, fold, 3)
        train_patients = load_patients(cfg.train_dataloader)
        test_patients = load_patients(cfg.test_dataloader)
        assert len(train_patients | test_patients) == 10
        assert train_patients.isdisjoint(test_patients)
        all_test_patients += test_patients
    assert len(set(all_test_patients)) == len(all_test_patients) == 10


def test_train_concatenates_stills_and_clips(concat_config_path):
    options = ("--data-root", "d", "--val-fraction", 0.3, *ONE_EPOCH_OPTIONS)
    assert run_command("train", concat_config_path, *options) == 0
    curves = Path("run/curves.jsonl").read_text()
    assert "clips/dice" in curves
    assert "stills/dice" in curves


def test_validation_fraction_keeps_clinicdb_videos_together():
    frame_numbers = [1, 25, 26, 50, 51, 612]
    write_labeled_images("CVC-ClinicDB/Original", "CVC-ClinicDB/Ground Truth", frame_numbers)
    cfg = load_test_config("demo_pld", Path("CVC-ClinicDB"))
    hold_out_validation(cfg, 0.5)
    val_stems = {data_info["stem"] for data_info in load_data_list(cfg.val_dataloader)}
    for video_stems in ({"1", "25"}, {"26", "50"}):
        assert video_stems <= val_stems or video_stems.isdisjoint(val_stems)


@pytest.mark.parametrize(("data_root", "has_validation"), [("d", True), ("d/train", False)])
def test_train_validates_only_if_data_has_val_split(data_root, has_validation):
    write_labeled_images("d/train/images", "d/train/masks", range(4))
    write_labeled_images("d/val/images", "d/val/masks", range(4, 6))
    options = ("--data-root", data_root, "--work-dir", "run", *ONE_EPOCH_OPTIONS)
    assert run_command("train", "demo_pld", *options) == 0
    assert ("val/dice" in Path("run/curves.jsonl").read_text()) == has_validation


def test_train_logs_skipped_paths_and_frames(capsys):
    for name, numbers in (("TrainDataset", range(3)), ("TestDataset/A", [5]), ("spare", [7, 8])):
        write_labeled_images(f"d/{name}/images", f"d/{name}/masks", numbers)
    write_labeled_images("d/TestDataset/B/pics", "d/TestDataset/B/masks", range(2))
    Path("d/TestDataset/A/images/film.mp4").touch()
    options = ("--data-root", "d", "--cfg-options", "train_cfg.max_epochs=1")
    assert run_command("train", "demo_pld", *options) == 0
    log = capsys.readouterr().out
    assert "TestDataset/A/images/film.mp4, TestDataset/B/" in log
    assert "2 frames of spare" in log


def test_duplicate_dataset_registration_is_rejected(capsys, monkeypatch, tmp_path):
    Path("custom_dataset.py").write_text(
        "from mmseg.registry import DATASETS\n@DATASETS.register_module()\nclass PolypDataset: ..."
    )
    Path("c.py").write_text("custom_imports = dict(imports=['custom_dataset'])")
    monkeypatch.syspath_prepend(tmp_path)
    error = run_failing_command(capsys, "train", "c.py")
    assert "PolypDataset is already registered" in error
    assert "rename yours" in error


def test_score_reads_predict_output_without_clip_endpoints(pld_work_dir):
    write_labeled_images("d/A/images", "d/A/masks", range(3))
    write_labeled_images("d/B/Frame/c", "d/B/GT/c", range(3, 8), playing=True)
    assert run_command("predict", pld_work_dir, "d", "--out", "p") == 0
    for number in (3, 7):
        Path(f"p/masks/B/Frame/c/{number}.png").unlink()
    assert run_command("score", "p", "d", "--json", "s.json") == 0
    scores = read_json("s.json")
    assert (scores["A/frames"], scores["B/frames"]) == (3, 3)
    assert scores["A/dice"] > 0.3


def test_score_rejects_image_without_mask(capsys):
    write_labeled_images("d/A/images", "d/A/masks", range(3))
    write_labeled_images("p/images", "p/masks/A", range(3))
    Path("d/A/masks/1.png").unlink()
    assert "1.png has no mask" in run_failing_command(capsys, "score", "p", "d")


def test_score_reads_binary_masks_under_directory_named_probabilities():
    _, mask = generate_sample(0)
    save_image("x/probabilities/unet/0.png", mask // 255)
    save_image("truth/0.png", mask)
    assert run_command("score", "x/probabilities/unet", "truth", "--json", "s.json") == 0
    assert read_json("s.json")["dice"] == 1


@pytest.fixture
def two_hospital_config_path():
    """A config that tests on the datasets ``a`` and ``b``, which have equal subset names."""
    for name, numbers in (("a", range(3)), ("b", range(9, 12))):
        write_labeled_images(
            f"{name}/test/Frame/case1", f"{name}/test/GT/case1", numbers, playing=True
        )
    cfg = load_test_config("demo_cma")
    datasets = [dict(cfg.test_dataloader.dataset, data_root=name) for name in ("a", "b")]
    cfg.test_dataloader.dataset = dict(type="ConcatDataset", datasets=datasets)
    cfg.dump("two_hospitals.py")
    return "two_hospitals.py"


def test_equal_subset_names_are_scored_separately(two_hospital_config_path, cma_work_dir):
    assert run_command("test", two_hospital_config_path, cma_work_dir, "--out", "out") == 0
    assert list(read_results(Path("out"))) == ["b/test", "test"]
    assert len(list(Path("out/masks").rglob("*.png"))) == 6


def test_frame_in_two_test_datasets_is_rejected(two_hospital_config_path, cma_work_dir, capsys):
    arguments = ("test", two_hospital_config_path, cma_work_dir, "--data-root", "a")
    assert "would both score" in run_failing_command(capsys, *arguments)


@pytest.mark.usefixtures("two_hospital_config_path")
def test_missing_dataset_folder_is_rejected(cma_work_dir, capsys):
    options = ("--data-root", ".", "--cfg-options", "test_dataloader.dataset.folder=c")
    error = run_failing_command(capsys, "test", "demo_cma", cma_work_dir, *options)
    assert "contains no c," in error
