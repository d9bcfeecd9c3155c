import torch
from mmengine.model.wrappers import MMDistributedDataParallel

from mmseg_polyp.engine import SyncedDataParallel
from mmseg_polyp.models import TimmEncoder


def test_conversion_preserves_the_activations_in_timm_norms(monkeypatch):
    encoder, images = TimmEncoder("efficientnet_b0").eval(), torch.randn(1, 3, 32, 32)
    expected = encoder(images)
    wrapped_modules = []
    monkeypatch.setattr(
        MMDistributedDataParallel, "__init__", lambda self, module: wrapped_modules.append(module)
    )
    SyncedDataParallel(encoder)
    [converted] = wrapped_modules
    assert any(isinstance(module, torch.nn.SyncBatchNorm) for module in converted.modules())
    torch.testing.assert_close(converted.eval()(images), expected)
