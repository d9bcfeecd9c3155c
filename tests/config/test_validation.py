import pytest
from helpers import load_test_config
from mmseg.registry import MODELS

from mmseg_polyp import apis
from mmseg_polyp.config.validation import translate_build_errors, validate_config
from mmseg_polyp.errors import ConfigError


@pytest.mark.parametrize(
    ("component", "message"),
    [
        (dict(type="PLDHed"), "PLDHed is not in the"),
        (dict(type="PyramidNeck"), "missing . required"),
        (dict(type="FCNHead", in_channels=1, channels=1, num_classes=2, typo=1), "'typo'"),
    ],
    ids=["type", "missing_argument", "inherited_constructor"],
)
def test_build_error_becomes_config_error(component, message):
    with pytest.raises(ConfigError, match=f"invalid config: .*{message}"), translate_build_errors():
        MODELS.build(component)


def test_other_key_error_propagates():
    with pytest.raises(KeyError), translate_build_errors():
        raise KeyError("X is not in the model registry")


def test_early_stopping_requires_validation(image_data_root):
    hooks = [dict(type="EarlyStoppingHook", monitor="dice")]
    with pytest.raises(ConfigError, match="EarlyStoppingHook needs validation"):
        apis.train_model(load_test_config("demo_pld", image_data_root, custom_hooks=hooks))


def test_use_unmasked_requires_a_model_that_learns_from_such_frames():
    cfg = load_test_config("demo_pld", train_dataloader=dict(dataset=dict(use_unmasked=True)))
    with pytest.raises(ConfigError, match=r"set model\.type=DistillEncoderDecoder"):
        validate_config(cfg, "train")
    cfg.model.type = "DistillEncoderDecoder"
    validate_config(cfg, "train")
