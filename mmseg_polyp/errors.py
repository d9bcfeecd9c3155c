"""Exceptions for errors that a user can correct. Commands print them as one line."""


class PolypError(Exception):
    """Base class. The message names the parameter or file, its value and, if known, the fix."""


class ConfigError(PolypError):
    """A config, or an argument of a registered component, is invalid."""


class DatasetError(PolypError):
    """A dataset, manifest or annotation file is missing, ambiguous or inconsistent."""


class CheckpointError(PolypError):
    """A checkpoint, model file or ONNX file cannot be loaded, or does not match the model."""
