import pytest
from helpers import compute_test_scores, is_close, load_test_config
from mmengine.runner import Runner

from mmseg_polyp import apis
from mmseg_polyp.checkpoint.paths import find_latest_checkpoint
from mmseg_polyp.errors import ConfigError


@pytest.fixture(scope="module")
def dmr_scores(clip_data_root, cma_work_dir, tmp_path_factory):
    work_dir = tmp_path_factory.mktemp("dmr")
    return compute_test_scores("demo_cma", clip_data_root, cma_work_dir, work_dir=work_dir)


def test_disabling_dmr_changes_scores(clip_data_root, cma_work_dir, dmr_scores):
    options = dict(model=dict(test_cfg=dict(dmr=None)))
    scores = compute_test_scores("demo_cma", clip_data_root, cma_work_dir, **options)
    assert not is_close(scores, dmr_scores, 1e-6)


def test_validation_matches_testing(clip_data_root, cma_work_dir, dmr_scores):
    checkpoint_path = str(find_latest_checkpoint(cma_work_dir))
    cfg = load_test_config("demo_cma", clip_data_root, load_from=checkpoint_path)
    cfg.update(val_dataloader=cfg.test_dataloader, val_cfg={}, val_evaluator=cfg.test_evaluator)
    metrics = Runner.from_cfg(cfg).val()
    assert is_close({key: metrics[key] for key in dmr_scores}, dmr_scores)


def test_video_head_requires_the_hook(clip_data_root, cma_work_dir):
    cfg = load_test_config("demo_cma", clip_data_root)
    cfg.default_hooks.dmr = None
    with pytest.raises(ConfigError, match="DMRHook"):
        apis.test_model(cfg, cma_work_dir)


def test_shuffled_frames_are_rejected(clip_data_root, cma_work_dir):
    dataloader = dict(sampler=dict(type="DefaultSampler", shuffle=True), batch_sampler=None)
    with pytest.raises(ConfigError, match="WholeVideoSampler"):
        compute_test_scores("demo_cma", clip_data_root, cma_work_dir, test_dataloader=dataloader)
