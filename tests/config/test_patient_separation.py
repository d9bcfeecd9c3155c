"""Folds, holdouts and cuts keep related images together, and stored runs keep their splits."""

from pathlib import Path

import pytest
from mmengine import Config

from mmseg_polyp.checkpoint.provenance import Provenance
from mmseg_polyp.config.accessors import get_dataset_configs
from mmseg_polyp.config.datasets import select_frames
from mmseg_polyp.config.splits import restore_groups, select_fold, separate_patients
from mmseg_polyp.errors import DatasetError
from mmseg_polyp.utils.hashing import hash_to_fraction

NAMES = [f"patient{patient}_{number}" for patient in range(6) for number in range(4)]


def write_dataset(name, patients_by_image, **options):
    rows = [f"{name}/{image}.png,none,{patient}" for image, patient in patients_by_image.items()]
    Path(f"{name}.csv").write_text("\n".join(["image,mask,patient", *rows]))
    return dict(type="PolypDataset", data_root=f"{name}.csv", **options)


def build_config(train, test, val=None):
    loaders = dict(train_dataloader=dict(dataset=train), model={})
    for stage, dataset in (("test", test), ("val", val)):
        if dataset:
            loaders[f"{stage}_dataloader"] = dict(dataset=dict(dataset, test_mode=True))
    return Config(loaders)


def concatenate(*datasets):
    return dict(type="ConcatDataset", datasets=list(datasets))


def get_names(cfg, stage):
    datasets = get_dataset_configs(cfg, stage)
    return {frame.name for dataset in datasets for frame in select_frames(dataset)}


def get_patients(cfg, stage):
    return {name.partition("_")[0] for name in get_names(cfg, stage)}


def create_checkpoint(training_config):
    origin = Provenance(training_config=training_config).to_dict()
    return dict(meta=dict(mmseg_polyp=dict(origin=origin)), message_hub={})


@pytest.fixture
def stills():
    return write_dataset("stills", dict.fromkeys(NAMES, ""))


@pytest.mark.parametrize("fold", [1, 2, 3])
def test_fold_keeps_related_images_of_two_datasets_together(fold):
    first, second = (
        write_dataset(name, dict.fromkeys(NAMES[start::2], "")) for start, name in enumerate("ab")
    )
    cfg = build_config(concatenate(first, second), first)
    select_fold(cfg, fold, 3)
    assert len(get_names(cfg, "test")) == 8
    assert get_patients(cfg, "train").isdisjoint(get_patients(cfg, "test"))


def test_fold_joins_spellings_of_a_patient_in_two_datasets():
    first = write_dataset("a", {f"{number}_a": f"{number}" for number in range(9)})
    second = write_dataset("b", {f"{number}_b": f"00{number}" for number in range(9)})
    cfg = build_config(concatenate(first, second), first)
    select_fold(cfg, 1, 3)
    assert get_patients(cfg, "train").isdisjoint(get_patients(cfg, "test"))


def test_cut_keeps_related_images_together(stills):
    cfg = build_config(dict(stills, cut=(0, 0.5)), dict(stills, cut=(0.5, 1)))
    separate_patients(cfg, "train")
    assert len(get_patients(cfg, "train")) == len(get_patients(cfg, "test")) == 3


def test_automatic_groups_give_the_same_cut_under_any_script(stills):
    dataset = dict(stills, groups="auto")
    cfg = build_config(dict(dataset, cut=(0, 0.5)), dict(dataset, cut=(0.5, 1)))
    names_under_mmseg = get_names(cfg, "train")
    separate_patients(cfg, "train")
    assert cfg.train_dataloader.dataset.groups != "auto"
    assert get_names(cfg, "train") == names_under_mmseg


def test_run_that_recorded_no_groups_keeps_its_fold(stills):
    cfg = build_config(stills, stills)
    restore_groups(cfg, create_checkpoint({"train_dataloader.dataset.held_out": [0, 0.5]}))
    select_fold(cfg, 1, 2)
    expected_names = sorted(NAMES, key=lambda name: hash_to_fraction(name, 0))[:12]
    assert get_names(cfg, "test") == set(expected_names)
    assert not any("groups" in key for key in Provenance.from_config(cfg, 1).training_config)


def test_recorded_groups_are_restored_without_reading_images(stills, monkeypatch):
    stored_cfg, cfg = build_config(stills, stills), build_config(stills, stills)
    select_fold(stored_cfg, 1, 2)
    training_config = Provenance.from_config(stored_cfg, 1).training_config
    assert "patient" not in str(training_config)
    monkeypatch.delattr("mmseg_polyp.config.splits.find_groups")
    restore_groups(cfg, create_checkpoint(training_config))
    select_fold(cfg, 1, 2)
    assert Provenance.from_config(cfg, 1).training_config == training_config


@pytest.mark.parametrize(
    ("stage", "other_stage"), [("train", "val"), ("train", "test"), ("test", "test")]
)
def test_stated_patient_in_two_loaders_is_rejected(stage, other_stage):
    train = concatenate(write_dataset("a", {"x": "1"}), write_dataset("b", {"x": "007"}))
    datasets = dict(test=write_dataset("c", {"x": "2"}))
    datasets[other_stage] = write_dataset("d", {"y": "7"})
    with pytest.raises(DatasetError, match=f"patient 7 is in both train .* and {other_stage}"):
        separate_patients(build_config(train, **datasets), stage)


def test_split_lists_that_share_a_stated_patient_are_rejected():
    for name in "xy":
        Path(f"{name}.txt").write_text(name)
    dataset = write_dataset("a", dict(x="7", y="7"))
    train, test = (dict(dataset, ann_file=str(Path(f"{name}.txt").absolute())) for name in "xy")
    with pytest.raises(DatasetError, match="patient 7 is in both"):
        separate_patients(build_config(train, test), "train")


@pytest.mark.parametrize("stage", ["train", "test"])
def test_one_unsplit_data_root_and_missing_data_are_accepted(stage):
    dataset = write_dataset("a", {"x": "7"})
    cfg = build_config(dataset, dataset, val=dict(type="PolypDataset", data_root="missing"))
    separate_patients(cfg, stage)
    assert get_names(cfg, stage) == {"x"}
