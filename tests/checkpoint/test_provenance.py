import json
from dataclasses import replace

import pytest
from helpers import REPOSITORY, load_test_config

from mmseg_polyp.checkpoint import Difference, Provenance, find_differences


@pytest.fixture(scope="module")
def stored():
    """The provenance that version 0.2.0 wrote for demo_pld, with a SeededDataset."""
    path = REPOSITORY / "tests" / "stored" / "demo_pld-provenance-v2.json"
    return replace(Provenance.from_dict(json.loads(path.read_text())), seed=0)


def build_provenance(world_size=1, **options):
    return Provenance.from_config(load_test_config("demo_pld", **options), world_size)


def test_current_config_matches_stored_format_2_run(stored):
    assert build_provenance().diff(stored) == []


def test_training_config_hash_matches_stored_results(stored):
    assert stored.hash_training_config() == "a03d1a55d571ecda"
    assert build_provenance().hash_training_config() == "a03d1a55d571ecda"


def test_explicit_seeded_dataset_is_the_same_run(stored):
    cfg = load_test_config("demo_pld")
    cfg.train_dataloader.dataset = dict(type="SeededDataset", dataset=cfg.train_dataloader.dataset)
    cfg.train_dataloader.sampler.update(sampler=dict(type="DefaultSampler"), batch_size=8)
    assert Provenance.from_config(cfg, world_size=1).diff(stored) == []


def test_diff_ignores_paths_and_speed_settings(stored):
    options = {
        "train_dataloader.num_workers": 7,
        "train_dataloader.dataset.data_root": "other",
        "optim_wrapper.optimizer.fused": False,
    }
    assert build_provenance(**options).diff(stored) == []


@pytest.mark.parametrize(
    ("key", "value", "stored_value", "field"),
    [
        ("optim_wrapper.optimizer.lr", 0.1, 0.005, "training_config"),
        ("train_dataloader.dataset.pipeline.1.prob", 0.1, 0.5, "training_config"),
        ("load_from", "other.pth", None, "initial_weights"),
    ],
)
def test_diff_reports_changed_key(stored, key, value, stored_value, field):
    differences = build_provenance(**{key: value}).diff(stored)
    assert differences == [Difference(key, stored_value, value, field)]


@pytest.mark.parametrize(
    "sampler",
    [dict(type="DefaultSampler"), dict(shuffle=False), dict(sampler=dict(type="InfiniteSampler"))],
    ids=str,
)
def test_diff_reports_changed_sampler(stored, sampler):
    differences = build_provenance(train_dataloader=dict(sampler=sampler)).diff(stored)
    assert differences[0].key.startswith("train_dataloader.sampler.")


def test_diff_reports_changed_world_size(stored):
    [difference] = build_provenance(world_size=2).diff(stored)
    assert str(difference) == "processes was 1 and is now 2"


def test_diff_compares_seed_only_if_current_run_sets_one():
    assert Provenance().diff(Provenance(seed=1)) == []
    assert Provenance(seed=0).diff(Provenance(seed=1)) == [
        Difference("randomness.seed", 1, 0, "seed")
    ]


def test_diff_compares_data_only_if_stored_run_records_it():
    assert Provenance(data_hash="a").diff(Provenance()) == []
    assert Provenance().diff(Provenance(data_hash="a")) == [
        Difference("data", "a", None, "data_hash")
    ]


def test_find_differences_distinguishes_absent_from_none():
    assert find_differences({"a": None, "b": 1}, {"b": 1}) == [Difference("a", None, None)]


def test_training_config_hash_is_equal_across_folds(stored):
    def hash_fold(fold, held_out):
        training_config = stored.training_config | {"train_dataloader.dataset.held_out": held_out}
        return replace(stored, training_config=training_config).hash_training_config(fold)

    assert hash_fold("1/2", [0, 0.5]) == hash_fold("2/2", [0.5, 1])
    assert hash_fold("1/2", [0, 0.5]) != hash_fold("1/3", [0, 0.5])


@pytest.mark.parametrize(("resumed", "expected_name"), [(True, "previous"), (False, "current")])
def test_inherit_from_accumulates_training_images(resumed, expected_name):
    previous = Provenance(config_name="previous", sampled_frame_hashes=["a"])
    current = Provenance(config_name="current", training_image_hashes=["b"])
    inherited = current.inherit_from(previous, resumed)
    assert inherited.training_image_hashes == ["a", "b"]
    assert inherited.config_name == expected_name


def test_dict_round_trip_preserves_unknown_keys():
    record = dict(version="0.2.0", license="MIT")
    assert Provenance.from_dict(record).to_dict() == record
