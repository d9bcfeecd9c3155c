"""Resolve a model name, a work directory or a URL to a file. No torch, except for URLs."""

import os
import re
from pathlib import Path

from mmseg_polyp.errors import CheckpointError

BUNDLED_MODELS_DIRECTORY = Path(__file__).with_name("bundled")
URL_PREFIXES = ("http://", "https://", "open-mmlab://", "openmmlab://", "mmcls://")


def list_bundled_models() -> dict[str, Path]:
    """Return the path of each bundled model, by name. Its model card has the suffix ``.md``."""
    return {path.stem: path for path in sorted(BUNDLED_MODELS_DIRECTORY.glob("*.pth"))}


def find_latest_checkpoint(work_dir: Path) -> Path | None:
    """Return the checkpoint with the highest epoch or iteration in ``work_dir``, if any.

    mmengine's ``last_checkpoint`` file is not used, since it is stale after a move or a kill.
    """
    steps_by_path = {}
    for path in work_dir.glob("*.pth"):
        match = re.fullmatch(r"(?:epoch|iter)_(\d+)", path.stem)
        if match:
            steps_by_path[path] = int(match[1])
    return max(steps_by_path, key=lambda path: steps_by_path[path], default=None)


def is_url(source: str | os.PathLike) -> bool:
    """Return whether ``source`` is a URL, or a name in one of OpenMMLab's model zoos."""
    return isinstance(source, str) and source.startswith(URL_PREFIXES)


def get_model_path(source: str | os.PathLike) -> Path:
    """Return the file that holds a model's weights.

    Args:
        source: A file, a work directory (for its latest checkpoint), the name of a bundled model,
            or a URL such as ``"https://..."`` or ``"open-mmlab://..."``, which is downloaded once.

    Example:
        >>> get_model_path("polyp-realtime").name
        'polyp-realtime.pth'
    """
    if is_url(source):
        from .download import download_checkpoint

        return download_checkpoint(str(source))
    path = Path(source)
    if path.is_file():
        return path
    bundled_models = list_bundled_models()
    model_path = find_latest_checkpoint(path) or bundled_models.get(str(path))
    if model_path is None:
        raise CheckpointError(
            f"{path} is neither a checkpoint, a work directory that contains one, nor a bundled "
            f"model ({', '.join(bundled_models)})"
        )
    return model_path
