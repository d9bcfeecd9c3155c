import torch
from torch import nn

from mmseg_polyp.engine import BFloat16OptimWrapper


def test_optim_context_autocasts_on_the_cpu():
    model = nn.Linear(2, 2)
    with BFloat16OptimWrapper(torch.optim.SGD(model.parameters())).optim_context(model):
        assert model(torch.ones(1, 2)).dtype == torch.bfloat16
