import json
from pathlib import Path

import numpy as np
import pytest
from helpers import generate_sample, run_command, run_failing_command, save_image

from mmseg_polyp.data_index import AnnotationImporter, index_dataset


@pytest.fixture
def exports_directory():
    """Files that the annotation tools' own code wrote, with the masks that it rasterized."""
    return Path(__file__).parents[1] / "exports"


@pytest.fixture
def expected_masks(exports_directory):
    """The masks that the tools rasterized or encoded: ``polygon`` and ``oval``."""
    with np.load(exports_directory / "expected_shapes.npz") as masks:
        return dict(masks)


@pytest.fixture
def import_frames():
    """A function that imports to ``out``, and returns the frames that its manifest lists."""

    def run_import(source, **options):
        AnnotationImporter(Path(source), Path("out"), **options).import_dataset()
        return index_dataset(Path("out")).frames

    return run_import


@pytest.fixture
def write_coco():
    """A function that writes ``in``, with a polyp in each image, and returns the JSON's path."""

    def write_export(names, images=None, image_fields=None, **sections):
        content = dict(images=[], annotations=[], categories=[dict(id=1, name="polyp")], **sections)
        for index, name in enumerate(names):
            save_image(f"in/{name}.png", images[index] if images else generate_sample(index)[0])
            fields = image_fields[index] if image_fields else {}
            content["images"].append(dict(id=index, file_name=f"{name}.png", **fields))
            segmentation = [[8, 8, 24, 8, 24, 20, 8, 20]]
            content["annotations"].append(
                dict(image_id=index, category_id=1, segmentation=segmentation)
            )
        path = Path("in/annotations.json")
        path.write_text(json.dumps(content))
        return path

    return write_export


@pytest.fixture
def write_labelme():
    """A function that writes ``in/<name>``, from (label, points) pairs in drawing order."""

    def write_file(name, shapes, **fields):
        save_image(f"in/{name}.png", generate_sample(0)[0])
        records = [dict(label=label, points=points) for label, points in shapes]
        content = dict(shapes=records, imagePath=f"{name}.png", **fields)
        Path(f"in/{name}.json").write_text(json.dumps(content))

    return write_file


@pytest.fixture
def import_and_check():
    """A function that imports to ``out``, requires ``data check`` to pass, and returns frames."""

    def run_import(source, *options):
        assert run_command("data", "import", source, "--out", "out", *options) == 0
        assert run_command("data", "check", "out") == 0
        return index_dataset(Path("out")).frames

    return run_import


@pytest.fixture
def get_import_error(capsys):
    """A function that requires an import to fail without output, and returns the error line."""

    def run_failing_import(source, *options):
        error = run_failing_command(capsys, "data", "import", source, "--out", "out", *options)
        assert not Path("out").exists()
        return error

    return run_failing_import
