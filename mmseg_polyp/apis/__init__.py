"""The Python API for training and testing. Each export is imported on first access."""

from typing import TYPE_CHECKING

from mmseg_polyp.utils.lazy_imports import create_lazy_getattr

if TYPE_CHECKING:
    from mmseg_polyp.checkpoint.paths import get_model_path
    from mmseg_polyp.config.loading import load_config

    from .calibrate import CalibrationOutput, calibrate_model
    from .demo import DemoOutput, run_demo
    from .experiments import ExperimentsOutput, run_experiments
    from .test import EvaluationOutput, test_model
    from .train import train_model

__all__ = [
    "CalibrationOutput",
    "DemoOutput",
    "EvaluationOutput",
    "ExperimentsOutput",
    "calibrate_model",
    "get_model_path",
    "load_config",
    "run_demo",
    "run_experiments",
    "test_model",
    "train_model",
]

__getattr__ = create_lazy_getattr(
    __name__,
    {
        "CalibrationOutput": ".calibrate",
        "DemoOutput": ".demo",
        "EvaluationOutput": ".test",
        "ExperimentsOutput": ".experiments",
        "calibrate_model": ".calibrate",
        "get_model_path": "..checkpoint.paths",
        "load_config": "..config.loading",
        "run_demo": ".demo",
        "run_experiments": ".experiments",
        "test_model": ".test",
        "train_model": ".train",
    },
)
