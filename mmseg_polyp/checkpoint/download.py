"""Download a checkpoint to the cache that mmseg uses, without opening it."""

import sys
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from urllib.parse import urlparse

import torch
from mmengine.runner.checkpoint import (
    _get_mmengine_home,
    get_deprecated_model_names,
    get_external_models,
    get_mmcls_models,
)

from mmseg_polyp.errors import CheckpointError

HTTP_PREFIXES = ("http://", "https://")


def download_checkpoint(source: str) -> Path:
    """Return the local copy of the URL ``source``, which is downloaded unless it is cached.

    mmengine's loader is not used, because it also unpickles the file.
    """
    url = source if source.startswith(HTTP_PREFIXES) else _resolve_model_zoo_name(source)
    if not url.startswith(HTTP_PREFIXES):
        # A user's open_mmlab.json may name a file relative to MMENGINE_HOME.
        path = Path(_get_mmengine_home(), url)
        if not path.is_file():
            raise CheckpointError(f"{source} resolves to {path}, which does not exist")
        return path
    try:
        file_name = PurePosixPath(urlparse(url).path).name
        if file_name in ("", "..") or file_name != Path(file_name).name:
            raise CheckpointError(f"{source} does not end in a file name")
        path = Path(torch.hub.get_dir(), "checkpoints", file_name)
        if not path.is_file():
            path.parent.mkdir(parents=True, exist_ok=True)
            # torch renames a complete temporary file, so concurrent ranks do not conflict.
            torch.hub.download_url_to_file(url, str(path), progress=sys.stderr.isatty())
    except (OSError, ValueError, HTTPException) as error:
        raise CheckpointError(
            f"cannot download {source} ({error}). Download it separately, and pass its path"
        ) from error
    return path


def _resolve_model_zoo_name(source: str) -> str:
    scheme, _, name = source.partition("://")
    if scheme == "mmcls":
        urls = get_mmcls_models()
    else:
        urls = get_external_models()
        name = get_deprecated_model_names().get(name, name)
    if name not in urls:
        raise CheckpointError(f"{source}: mmengine's model zoo has no model named {name!r}")
    return urls[name]
