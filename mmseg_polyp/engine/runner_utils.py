"""Access to the model of a ``Runner``."""

from mmengine.runner import Runner
from mmseg.models import EncoderDecoder


def unwrap_segmentor(runner: Runner) -> EncoderDecoder:
    """Return the ``EncoderDecoder`` of ``runner``, without any DDP or TTA wrapper."""
    model = runner.model
    while hasattr(model, "module"):
        model = model.module
    return model
