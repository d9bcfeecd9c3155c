"""Memory layout and allocator settings for faster training."""

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmseg.registry import HOOKS
from torch import Tensor, nn

from mmseg_polyp.engine.runner_utils import unwrap_segmentor
from mmseg_polyp.utils.allocator import disable_malloc_trimming


@HOOKS.register_module()
class SpeedHook(Hook):
    """Train in the channels-last memory format, and let the allocator reuse freed memory."""

    def before_train(self, runner: Runner) -> None:
        """Convert the model and any resumed optimizer state."""
        model = unwrap_segmentor(runner)
        optimizer = runner.optim_wrapper.optimizer
        disable_malloc_trimming()
        # paramwise_cfg creates groups of a dict subclass, on which mmengine's compile=True crashes.
        optimizer.param_groups[:] = [dict(group) for group in optimizer.param_groups]
        # DDP has already allocated its gradient buckets, and would copy at every iteration.
        if not runner.distributed:
            model.to(memory_format=torch.channels_last)
            for module in model.modules():
                if _triggers_onednn_overflow(module):
                    _use_contiguous_format(module)
        for parameter, state in optimizer.state.items():
            # Fused optimizers assume that a resumed moment has the strides of its parameter.
            for name, moment in state.items():
                if torch.is_tensor(moment) and moment.shape == parameter.shape:
                    state[name] = torch.empty_like(parameter).copy_(moment)


def _triggers_onednn_overflow(module: nn.Module) -> bool:
    """Return whether ``module`` is a convolution that a CPU cannot train in channels-last format.

    With oneDNN 3.14, the weight gradient of a strided 1x1 convolution corrupts the heap if the
    input has fewer channels than one SIMD vector holds. Training then hangs, aborts or gets wrong
    gradients. This was observed with AVX2; AVX-512 is assumed to behave alike.
    """
    if not isinstance(module, nn.Conv2d) or module.weight.device.type != "cpu":
        return False
    vector_length = 16 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 8
    is_strided_pointwise = module.kernel_size == (1, 1) and module.stride != (1, 1)
    return is_strided_pointwise and module.in_channels // module.groups < vector_length


def _use_contiguous_format(convolution: nn.Module) -> None:
    """Convert the weight and every input, since either one selects the channels-last kernel."""
    for parameter in convolution.parameters():
        # contiguous() would keep the channels-last strides of the dimensions of size 1.
        parameter.data = parameter.data.clone(memory_format=torch.contiguous_format)
    convolution.register_forward_pre_hook(_convert_input_to_contiguous)


def _convert_input_to_contiguous(module: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    return inputs[0].clone(memory_format=torch.contiguous_format)
