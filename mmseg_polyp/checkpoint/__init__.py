"""Model metadata, safe checkpoint loading, migrations, converters and the bundled models."""

from typing import TYPE_CHECKING

from mmseg_polyp.utils.lazy_imports import create_lazy_getattr

if TYPE_CHECKING:
    from .allowlist import guard_imports, require_allowlisted
    from .constants import FORMAT_VERSION, METADATA_KEY
    from .loading import load_weights, read_checkpoint
    from .metadata import ModelMetadata
    from .migrations import (
        migrate_checkpoint,
        migrate_config,
        migrate_optimizer,
        migrate_test_pipeline,
    )
    from .model_file import (
        ModelFile,
        find_deployment_limitation,
        require_deployable,
        require_two_classes,
    )
    from .paths import (
        BUNDLED_MODELS_DIRECTORY,
        find_latest_checkpoint,
        get_model_path,
        is_url,
        list_bundled_models,
    )
    from .preprocessing import Preprocessor
    from .provenance import Difference, Provenance, find_differences
    from .resume import require_same_run

__all__ = [
    "BUNDLED_MODELS_DIRECTORY",
    "FORMAT_VERSION",
    "METADATA_KEY",
    "Difference",
    "ModelFile",
    "ModelMetadata",
    "Preprocessor",
    "Provenance",
    "find_deployment_limitation",
    "find_differences",
    "find_latest_checkpoint",
    "get_model_path",
    "guard_imports",
    "is_url",
    "list_bundled_models",
    "load_weights",
    "migrate_checkpoint",
    "migrate_config",
    "migrate_optimizer",
    "migrate_test_pipeline",
    "read_checkpoint",
    "require_allowlisted",
    "require_deployable",
    "require_same_run",
    "require_two_classes",
]

__getattr__ = create_lazy_getattr(
    __name__,
    {
        "guard_imports": ".allowlist",
        "require_allowlisted": ".allowlist",
        "FORMAT_VERSION": ".constants",
        "METADATA_KEY": ".constants",
        "load_weights": ".loading",
        "read_checkpoint": ".loading",
        "ModelMetadata": ".metadata",
        "migrate_checkpoint": ".migrations",
        "migrate_config": ".migrations",
        "migrate_optimizer": ".migrations",
        "migrate_test_pipeline": ".migrations",
        "ModelFile": ".model_file",
        "find_deployment_limitation": ".model_file",
        "require_deployable": ".model_file",
        "require_two_classes": ".model_file",
        "BUNDLED_MODELS_DIRECTORY": ".paths",
        "find_latest_checkpoint": ".paths",
        "get_model_path": ".paths",
        "is_url": ".paths",
        "list_bundled_models": ".paths",
        "Preprocessor": ".preprocessing",
        "Difference": ".provenance",
        "Provenance": ".provenance",
        "find_differences": ".provenance",
        "require_same_run": ".resume",
    },
)
