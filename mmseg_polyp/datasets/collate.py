"""Collate functions for training batches."""

from collections.abc import MutableMapping, Sequence

from mmengine.dataset import pseudo_collate
from mmengine.registry import FUNCTIONS

from .stacked_batch import pack_batch


@FUNCTIONS.register_module()
def collate_in_blocks(items: Sequence[dict]) -> MutableMapping:
    """Collate like ``pseudo_collate``, into one tensor of images and one of uint8 labels.

    Each tensor that a worker process transfers costs the main process a file descriptor exchange.
    Items that differ in size, or that hold other fields, are collated by ``pseudo_collate`` alone.

    Args:
        items: The outputs of ``PackSegInputs``.
    """
    batch = pseudo_collate(items)
    stacked_batch = pack_batch(batch)
    return batch if stacked_batch is None else stacked_batch


@FUNCTIONS.register_module()
def flatten_clips(clips: Sequence[Sequence[dict] | dict]) -> MutableMapping:
    """Collate clips into a flat batch of frames, which a video head regroups.

    Args:
        clips: Items of ``SUNSEGDataset``, or single frames. They are sorted by length, so that
            clips of equal length are adjacent.
    """
    frame_lists = [[clip] if isinstance(clip, dict) else clip for clip in clips]
    return collate_in_blocks([frame for clip in sorted(frame_lists, key=len) for frame in clip])
