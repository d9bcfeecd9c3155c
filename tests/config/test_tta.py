import pytest
from helpers import load_test_config

from mmseg_polyp import apis
from mmseg_polyp.errors import ConfigError
from mmseg_polyp.evaluation.results import flatten_scores

TRACK_OPTIONS = {"model.test_cfg.tracks": dict(start=0.9, keep=0.5)}


def compute_dice(cfg, checkpoint, tta):
    return flatten_scores(apis.test_model(cfg, checkpoint, tta=tta).subsets)["Generated-A/dice"]


@pytest.fixture(scope="module")
def flip_dice(pld_work_dir, image_data_root, tmp_path_factory):
    cfg = load_test_config("demo_pld", image_data_root, tmp_path_factory.mktemp("tta"))
    return compute_dice(cfg, pld_work_dir, tta=True)


def test_tta_follows_tta_pipeline(pld_work_dir, image_data_root, flip_dice):
    cfg = load_test_config("demo_pld", image_data_root)
    del cfg.tta_pipeline[-1].transforms[0][1:]
    identity_dice = compute_dice(cfg, pld_work_dir, tta=True)
    assert identity_dice == pytest.approx(compute_dice(cfg, pld_work_dir, tta=False), abs=1e-6)
    assert identity_dice != pytest.approx(flip_dice, abs=1e-6)


def test_tta_defaults_to_flips(pld_work_dir, image_data_root, flip_dice):
    cfg = load_test_config("demo_pld", image_data_root, tta_model=None, tta_pipeline=None)
    assert compute_dice(cfg, pld_work_dir, tta=True) == flip_dice


def test_tta_uses_the_input_size_of_the_checkpoint(pld_work_dir, image_data_root, flip_dice):
    cfg = load_test_config("demo_pld", image_data_root)
    cfg.test_dataloader.dataset.pipeline[1].size = cfg.tta_pipeline[1].size = (64, 64)
    assert compute_dice(cfg, pld_work_dir, tta=True) == flip_dice


def test_tta_follows_tta_model(pld_work_dir, image_data_root):
    cfg = load_test_config("demo_pld", image_data_root, **{"tta_model.type": "SegTTAModel"})
    with pytest.raises(ConfigError, match="SegTTAModel"):
        compute_dice(cfg, pld_work_dir, tta=True)


def test_tta_accepts_tracks_on_stills(pld_work_dir, image_data_root, flip_dice):
    cfg = load_test_config("demo_pld", image_data_root, **TRACK_OPTIONS)
    assert compute_dice(cfg, pld_work_dir, tta=True) == flip_dice


def test_tta_rejects_tracks_on_clips(pld_work_dir, clip_data_root):
    cfg = load_test_config("demo_pld", clip_data_root, **TRACK_OPTIONS)
    with pytest.raises(ConfigError, match="does not support tracks on clips"):
        apis.test_model(cfg, pld_work_dir, tta=True)
