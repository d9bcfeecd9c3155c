import pytest

from mmseg_polyp.inference.backends import BackendOutput
from mmseg_polyp.inference.backends.torch_backend import TorchBackend


@pytest.fixture(scope="module")
def chroma_key_model(pld_work_dir):
    """The path of a model whose network is replaced, for one module, by a stub that finds green."""

    def compute_logits(backend, frame, state=(), concurrent=False):
        return BackendOutput((frame[..., 1].astype("f4") - frame[..., 0]) / 20)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TorchBackend, "__call__", compute_logits)
        yield pld_work_dir
