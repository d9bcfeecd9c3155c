"""ONNX export, and reading exported files. Reading imports no torch."""

from typing import TYPE_CHECKING

from mmseg_polyp.utils.lazy_imports import create_lazy_getattr

if TYPE_CHECKING:
    from .export import ExportResult, export_onnx
    from .graph import OnnxGraph, read_onnx_graph

__all__ = [
    "ExportResult",
    "OnnxGraph",
    "export_onnx",
    "read_onnx_graph",
]

__getattr__ = create_lazy_getattr(
    __name__,
    {
        "ExportResult": ".export",
        "export_onnx": ".export",
        "OnnxGraph": ".graph",
        "read_onnx_graph": ".graph",
    },
)
