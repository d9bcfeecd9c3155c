"""Register the components of mmseg and of this package."""

from contextlib import redirect_stdout
from importlib import import_module

from .installation import check_installation

# Imported by name, because these packages depend on `utils`.
COMPONENT_PACKAGES = (
    "mmseg_polyp.models",
    "mmseg_polyp.datasets",
    "mmseg_polyp.evaluation.metrics",
    "mmseg_polyp.engine",
)


def register_all_modules(init_default_scope: bool = True) -> None:
    """Register all components of mmseg and mmseg_polyp in mmseg's registries.

    Args:
        init_default_scope: Whether to set mmengine's default scope to ``mmseg``, as
            ``mmseg.utils.register_all_modules`` does.

    Raises:
        PolypError: If OpenMMLab packages conflict, or OpenCV cannot be imported.

    Example:
        >>> from mmseg.registry import MODELS
        >>> register_all_modules()
        >>> "PLDHead" in MODELS
        True
    """
    check_installation()
    # On import, mmseg prints that an optional dataset service is missing. That would corrupt the
    # tables that commands write to stdout.
    with redirect_stdout(None):
        import_module("mmseg.utils").register_all_modules(init_default_scope)
        for package_name in COMPONENT_PACKAGES:
            package = import_module(package_name)
            # A lazy export is imported, and therefore registered, on first access.
            for export_name in package.__all__:
                getattr(package, export_name)
