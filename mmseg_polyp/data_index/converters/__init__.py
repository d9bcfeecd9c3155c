"""Convert the exports of annotation tools to masks and a manifest. Each format has a module."""

from mmseg_polyp.utils.lazy_imports import create_lazy_getattr

_EXPORTS = {
    "AnnotatedImage": ".annotations",
    "AnnotationImporter": ".importer",
    "Annotations": ".annotations",
    "ImportParameterError": ".annotations",
}
__all__ = list(_EXPORTS)
__getattr__ = create_lazy_getattr(__name__, _EXPORTS)
