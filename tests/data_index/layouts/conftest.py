from pathlib import Path

import pytest

from mmseg_polyp.data_index import index_dataset
from mmseg_polyp.data_index.records import group_by_subset


@pytest.fixture
def summarize_subsets():
    """A function that maps each (split, subset) of a dataset to (frame count, clip names)."""

    def summarize_dataset(root):
        frames_by_subset = group_by_subset(index_dataset(Path(root)).frames)
        return {
            key: (len(frames), sorted({frame.clip for frame in frames if frame.clip}))
            for key, frames in frames_by_subset.items()
        }

    return summarize_dataset
