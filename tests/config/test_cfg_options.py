import pytest

from mmseg_polyp.config import load_config
from mmseg_polyp.config.cfg_options import format_cfg_options, parse_cfg_options
from mmseg_polyp.errors import ConfigError


@pytest.mark.parametrize("key", ["test_pipeline.1.size", "train_pipeline", "boundary_loss"])
def test_override_of_a_helper_variable_is_rejected(key):
    with pytest.raises(ConfigError, match=f"overriding {key} has no effect"):
        load_config("demo_pld", {key: 1})


def test_override_of_an_unknown_key_is_applied_with_a_warning(caplog):
    assert load_config("demo_pld", {"lr": 0.1}).lr == 0.1
    assert "lr is not read by the runner" in caplog.text


def test_override_of_tta_model_is_applied_silently(caplog):
    cfg = load_config("demo_pld", {"tta_model.type": "SegTTAModel"})
    assert cfg.tta_model.type == "SegTTAModel"
    assert not caplog.text


def test_decimal_comma_is_rejected():
    with pytest.raises(ConfigError, match="is one number"):
        load_config("demo_pld", parse_cfg_options(["optim_wrapper.optimizer.lr=0,001"]))


def test_format_cfg_options_round_trips():
    options = {"a.b": 1e-5, "c": None, "d": (1, 2), "e": ["x", "y"], "f": True, "g": "text"}
    assert parse_cfg_options(format_cfg_options(options)) == options


def test_format_cfg_options_rejects_a_list_of_dicts():
    with pytest.raises(ConfigError, match="cannot be passed to a subprocess"):
        format_cfg_options({"custom_hooks": [dict(type="EMAHook")]})
