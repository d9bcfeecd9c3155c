"""Constants of the stored checkpoint format."""

# The key of the model metadata in ``checkpoint["meta"]`` and in an ONNX file's properties.
METADATA_KEY = "mmseg_polyp"
FORMAT_VERSION = 3
# The version of the JSON document in ONNX files. It is independent of FORMAT_VERSION.
# Version 2, like format 3, adds the still rule, which an older reader would silently ignore.
ONNX_METADATA_VERSION = 2
