"""A file backend that never leaves a partially written checkpoint."""

from pathlib import Path

from mmengine.fileio import LocalBackend, register_backend

from mmseg_polyp.fileio.outputs import write_atomically


@register_backend("atomic")
class AtomicBackend(LocalBackend):
    """Write local files atomically: ``CheckpointHook(backend_args=dict(backend="atomic"))``."""

    def put(self, obj: bytes, filepath: str | Path) -> None:
        """Write ``obj`` to a temporary file, then rename that to ``filepath``."""
        with write_atomically(Path(filepath)) as temporary_path:
            temporary_path.write_bytes(obj)
