import copy
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from helpers import generate_frames, run_command, save_image

from mmseg_polyp.datasets import PolypDataset, SUNSEGDataset, flatten_clips
from mmseg_polyp.errors import ConfigError
from mmseg_polyp.fileio.masks import read_mask

# The tta_pipeline of mmseg's dataset configs, with fewer scales.
STOCK_TTA_PIPELINE = [
    dict(type="LoadImageFromFile", backend_args=None),
    dict(
        type="TestTimeAug",
        transforms=[
            [dict(type="Resize", scale_factor=ratio, keep_ratio=True) for ratio in (0.5, 1.0)],
            [dict(type="RandomFlip", prob=prob, direction="horizontal") for prob in (0.0, 1.0)],
            [dict(type="LoadAnnotations")],
            [dict(type="PackSegInputs")],
        ],
    ),
]


def test_training_excludes_unlabeled_frames(partly_labeled_manifest):
    dataset = PolypDataset(partly_labeled_manifest)
    assert [dataset[index]["stem"] for index in range(len(dataset))] == list("1689")


@pytest.mark.parametrize("weight, length", [(1, 48), (2, 96), (0.25, 12), ({"Train*": 1.5}, 72)])
def test_weight_sets_sampling_frequency(image_data_root, weight, length):
    dataset = PolypDataset(image_data_root, weight=weight)
    np.random.seed(0)
    counts = Counter(dataset[index]["stem"] for _ in range(100) for index in range(len(dataset)))
    assert len(dataset) == length
    assert len(counts) == 48
    assert all(count == pytest.approx(100 * length / 48, abs=16) for count in counts.values())


@pytest.mark.parametrize("weight", [0, -1, {"Train*": -1}])
def test_invalid_weight_is_rejected(image_data_root, weight):
    with pytest.raises(ConfigError, match="weight must be above 0"):
        PolypDataset(image_data_root, weight=weight)


def test_data_root_may_be_one_test_subset(image_data_root):
    root = image_data_root / "TestDataset/Generated-A"
    assert PolypDataset(root, "TestDataset", test_mode=True)[0]["set"] == "Generated-A"


def test_stock_tta_pipeline_loads_the_original_mask_for_every_view(image_data_root):
    dataset = PolypDataset(image_data_root, pipeline=STOCK_TTA_PIPELINE, test_mode=True)
    samples = dataset[0]["data_samples"]
    expected = read_mask(Path(samples[0].seg_map_path))
    assert set(np.unique(expected)) == {0, 1}
    assert [sample.flip for sample in samples] == [False, True, False, True]
    for sample in samples:
        np.testing.assert_array_equal(sample.gt_sem_seg.data[0], expected)
        assert sample.get("set") == "Generated-A"


def test_pipeline_config_is_not_modified(image_data_root):
    pipeline = copy.deepcopy(STOCK_TTA_PIPELINE)
    PolypDataset(image_data_root, pipeline=pipeline, test_mode=True)
    assert pipeline[1]["transforms"][2] == [dict(type="LoadAnnotations")]


@pytest.mark.parametrize(
    "corrupt_data, message",
    [
        (lambda root: shutil.rmtree(root), "--data-root"),
        (lambda root: shutil.rmtree(root / "TrainDataset"), "has no train split"),
        (lambda root: shutil.rmtree(root / "TrainDataset/images"), "masks but no images"),
        (lambda root: (root / "TrainDataset/masks/3.png").unlink(), "3.jpg has no mask"),
        (
            lambda root: save_image(root / "TrainDataset/masks/3.png", np.eye(96, dtype="u1")),
            "3.png is 96 x 96",
        ),
        (lambda root: (root / "TrainDataset/images/3.jpg").write_text("?"), "3.jpg"),
        (
            lambda root: save_image(
                root / "TrainDataset/masks/3.png",
                np.full((100, 120), 9, "u1") + np.eye(100, 120, dtype="u1"),
            ),
            "9, 10",
        ),
    ],
    ids=["no_root", "no_split", "no_images", "no_mask", "mask_size", "bad_image", "mask_values"],
)
def test_train_reports_invalid_data_before_the_first_iteration(
    image_data_root, corrupt_data, message, capsys
):
    corrupt_data(Path(shutil.copytree(image_data_root, "data")))
    assert run_command("train", "demo_pld", "--data-root", "data") == 1
    stdout, stderr = capsys.readouterr()
    assert not stdout
    assert message in stderr
    assert stderr.count("\n") == 1


@pytest.mark.parametrize("dataset_class", [PolypDataset, SUNSEGDataset])
@pytest.mark.parametrize("use_unmasked, expected", [(False, [0]), (True, [0, 254, 255])])
def test_use_unmasked_adds_weak_and_unlabeled_frames(dataset_class, use_unmasked, expected):
    for index, image in enumerate(generate_frames(3, (32, 32))):
        save_image(f"{index}.png", image)
    Path("list.csv").write_text("image,mask\n0.png,none\n1.png,polyp\n2.png,")
    pipeline = [dict(type="LoadResizedPair", size=(16, 16)), dict(type="PackSegInputs")]
    dataset = dataset_class(data_root="list.csv", use_unmasked=use_unmasked, pipeline=pipeline)
    batch = flatten_clips([dataset[index] for index in range(len(dataset))])
    assert [labels.unique().item() for labels in batch.labels] == expected
