"""The index of a dataset: a list of frame records, which every command reads.

``index_dataset`` builds the index from a manifest or a directory tree. No other package interprets
directory names. This package imports neither torch nor OpenMMLab.
"""

from mmseg_polyp.utils.lazy_imports import create_lazy_getattr

_EXPORTS = {
    "AnnotationImporter": ".converters.importer",
    "Clip": ".sources",
    "DataIndex": ".records",
    "DatasetIssue": ".audit",
    "FrameHashes": ".validation",
    "FrameRecord": ".records",
    "FrameSelection": ".selection",
    "LayoutHints": ".layouts.hints",
    "Source": ".sources",
    "SourceFrame": ".sources",
    "UnreadableInputError": ".sources",
    "audit_dataset": ".audit",
    "cache_data_index": ".cache",
    "find_source": ".sources",
    "hash_frames": ".validation",
    "index_dataset": ".indexing",
    "read_manifest": ".manifest",
    "validate_frames": ".validation",
    "write_manifest": ".manifest",
}
__all__ = list(_EXPORTS)
__getattr__ = create_lazy_getattr(__name__, _EXPORTS)
