import shutil
from pathlib import Path

import pytest
from torch.utils.data import DataLoader

from mmseg_polyp.datasets import PolypDataset
from mmseg_polyp.errors import PolypError


def test_worker_processes_share_the_cache(image_data_root):
    root = Path(shutil.copytree(image_data_root, "data"))
    dataset = PolypDataset(root, pipeline=[dict(type="LoadResizedPair", size=(32, 32), cache=40)])
    dataloader = DataLoader(
        dataset, batch_size=None, num_workers=1, collate_fn=dict, multiprocessing_context="fork"
    )
    worker_images = [item["img"] for item in dataloader]
    shutil.rmtree(root)
    assert all((dataset[index]["img"] == worker_images[index]).all() for index in range(40))
    with pytest.raises(PolypError, match="cannot read"):
        dataset[40]
