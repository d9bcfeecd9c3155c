"""Inference with a trained model: the inferencer, streams, back ends, writers and ONNX export."""

import os

from mmseg_polyp.utils.lazy_imports import create_lazy_getattr

# ONNX Runtime and OpenVINO send telemetry unless these are set before they are imported, and
# torch's ONNX exporter may import them.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

_EXPORTS = {
    "Appearance": ".appearances",
    "AppearanceLog": ".appearances",
    "FramePrediction": ".prediction",
    "Polyp": ".polyps",
    "PolypInferencer": ".inferencer",
    "Prediction": ".prediction",
    "PredictionWriter": ".prediction_writer",
    "Stream": ".stream",
    "export_onnx": ".onnx.export",
    "save_predictions": ".prediction_writer",
}
__all__ = list(_EXPORTS)
__getattr__ = create_lazy_getattr(__name__, _EXPORTS)
