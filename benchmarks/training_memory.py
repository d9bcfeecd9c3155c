"""Estimate the memory of a float32 training step, by extrapolating from a small CPU batch."""

import argparse

import torch
from mmengine.registry import init_default_scope
from mmengine.structures import PixelData
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample

from mmseg_polyp.apis import load_config

# The parameter, its gradient and AdamW's two moments.
TENSORS_PER_TRAINED_PARAMETER = 4


def measure_activation_bytes(
    model: torch.nn.Module, inputs: torch.Tensor, data_samples: list[SegDataSample]
) -> int:
    """Sum the storages that the forward pass saves for backward, excluding the parameters."""
    storages = {}

    def record_storage(tensor: torch.Tensor) -> None:
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()

    with torch.autograd.graph.saved_tensors_hooks(record_storage, lambda tensor: tensor):
        model.loss(inputs, data_samples)
    for parameter in model.parameters():
        storages.pop(parameter.untyped_storage().data_ptr(), None)
    return sum(storage.nbytes() for storage in storages.values())


def estimate_step_memory(config_name: str) -> tuple[int, float]:
    """Return the frames per batch, and the gigabytes of activations, parameters and AdamW state."""
    cfg = load_config(config_name)
    init_default_scope("mmseg")
    model = MODELS.build(cfg.model)
    dataset = cfg.train_dataloader.dataset
    reference_count, clip_length = 0, 1
    if dataset.type == "SUNSEGDataset":
        reference_count = dataset.get("num_references", 2)
        clip_length = reference_count + dataset.get("num_neighbours", 3) + 1
    # Batch normalization requires at least two frames.
    probe_frame_count = max(clip_length, 2)
    width, height = dataset.pipeline[0].size
    data_sample = SegDataSample(
        gt_sem_seg=PixelData(data=torch.zeros(1, height, width, dtype=torch.long)),
        metainfo=dict(clip_length=clip_length, clip_references=reference_count),
    )
    inputs = torch.zeros(probe_frame_count, 3, height, width)
    probe_bytes = measure_activation_bytes(model, inputs, [data_sample] * probe_frame_count)

    batch_frame_count = cfg.train_dataloader.batch_size * clip_length
    activation_bytes = probe_bytes * batch_frame_count / probe_frame_count
    parameter_bytes = sum(
        parameter.nbytes * (TENSORS_PER_TRAINED_PARAMETER if parameter.requires_grad else 1)
        for parameter in model.parameters()
    )
    return batch_frame_count, (parameter_bytes + activation_bytes) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", nargs="+")
    for config_name in parser.parse_args().configs:
        frame_count, step_memory_gb = estimate_step_memory(config_name)
        print(f"{config_name:56}{frame_count:3} frames {step_memory_gb:5.1f} GB", flush=True)


if __name__ == "__main__":
    main()
