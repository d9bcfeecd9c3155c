import shutil
from pathlib import Path

from helpers import run_command

from mmseg_polyp.data_index import index_dataset


def test_trainval_list_does_not_override_splits(exports_directory):
    shutil.copytree(exports_directory / "cvat", "in")
    for list_name, numbers in dict(train=[0], val=[1], trainval=[0, 1], test=[2]).items():
        names = [f"frame_{number:06}" for number in numbers]
        Path(f"in/ImageSets/Segmentation/{list_name}.txt").write_text("\n".join(names))
    assert run_command("data", "import", "in", "--labels", "polyp", "--out", "out") == 0
    assert [frame.split for frame in index_dataset(Path("out")).frames] == ["train", "val", "test"]
