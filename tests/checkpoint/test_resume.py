import pytest
from helpers import load_test_config

from mmseg_polyp.checkpoint import METADATA_KEY, Provenance, require_same_run
from mmseg_polyp.errors import CheckpointError


def check_resume(stored_options, changes, **kwargs):
    """Resume a demo_pld run that had ``stored_options``, with ``changes`` to its config."""
    cfg = load_test_config("demo_pld", **stored_options)
    record = dict(origin=Provenance.from_config(cfg, world_size=1).to_dict())
    checkpoint = dict(meta={METADATA_KEY: record, "seed": cfg.randomness.seed})
    cfg.merge_from_dict(changes)
    current = Provenance.from_config(cfg, world_size=1)
    require_same_run(cfg, current, checkpoint, "epoch_1.pth", **kwargs)


def test_run_with_constant_learning_rate_may_be_extended():
    check_resume(dict(param_scheduler=None), {"train_cfg.max_epochs": 99})


@pytest.mark.parametrize(
    ("stored_options", "may_extend"), [({}, True), (dict(param_scheduler=None), False)]
)
def test_extension_is_rejected_if_scheduled_or_disabled(stored_options, may_extend):
    with pytest.raises(CheckpointError, match="max_epochs was 14 and is now 99"):
        check_resume(stored_options, {"train_cfg.max_epochs": 99}, may_extend=may_extend)


def test_initial_weights_are_compared_only_on_request():
    check_resume({}, dict(load_from="other.pth"))
    with pytest.raises(CheckpointError, match="load_from was None and is now other"):
        check_resume({}, dict(load_from="other.pth"), compare_initial_weights=True)
