"""Measure the size and the speed of a model that has just been tested."""

import torch
from mmengine.runner import Runner

from mmseg_polyp.checkpoint.metadata import ModelMetadata
from mmseg_polyp.checkpoint.model_file import ModelFile
from mmseg_polyp.engine import unwrap_segmentor
from mmseg_polyp.errors import ConfigError
from mmseg_polyp.evaluation.provenance import ModelCost
from mmseg_polyp.inference.benchmark import count_multiply_adds
from mmseg_polyp.inference.network import Network


def measure_cost(runner: Runner, metadata: ModelMetadata, test_seconds: float) -> ModelCost:
    """Describe the model of ``runner``, whose test loop has taken ``test_seconds``.

    Multiply-adds are counted as in ``benchmark``, and only for a model that ``predict`` supports.
    """
    segmentor = unwrap_segmentor(runner)
    dataset = runner.test_dataloader.dataset
    device = next(segmentor.parameters()).device
    try:
        network = Network(ModelFile(segmentor, metadata))
    except ConfigError:
        multiply_add_count = None
    else:
        # Test-time augmentation gives a list of views.
        views = dataset[0]["inputs"]
        views = views if isinstance(views, list) else [views]
        with torch.no_grad():
            multiply_add_count = sum(
                count_multiply_adds(network, view[None].to(device)) for view in views
            )
    return ModelCost(
        parameter_count=sum(parameter.numel() for parameter in segmentor.parameters()),
        multiply_add_count=multiply_add_count,
        frames_per_second=len(dataset) / test_seconds,
        device=torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
    )
