import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from mmseg_polyp.data_index.converters.label_studio_brush import decode_brush_rle
from mmseg_polyp.errors import DatasetError
from mmseg_polyp.fileio.masks import read_mask


@pytest.fixture
def edit_tasks(exports_directory):
    """A function that copies the export to ``in``, and applies a function to its tasks."""

    def write_tasks(edit_content):
        path = Path(shutil.copytree(exports_directory / "label_studio", "in"), "tasks.json")
        tasks = json.loads(path.read_text())
        edit_content(*tasks)
        path.write_text(json.dumps(tasks))

    return write_tasks


@pytest.mark.parametrize(
    ("name", "other_masks"), [("label_studio", ["none", ""]), ("label_studio_min", ["", ""])]
)
def test_json_matches_annotation_tool(
    name, other_masks, exports_directory, expected_masks, import_frames
):
    image_directory = exports_directory / "label_studio/images"
    first, *others = import_frames(exports_directory / name, image_directory=image_directory)
    assert_array_equal(
        read_mask(first.mask_path), expected_masks["polygon"] | expected_masks["oval"]
    )
    assert [frame.mask for frame in others] == other_masks


def test_brush_export_needs_its_tasks(exports_directory, get_import_error):
    assert "export the project as JSON" in get_import_error(
        exports_directory / "label_studio_brush"
    )


def test_brush_export_is_paired_by_task(
    exports_directory, edit_tasks, expected_masks, import_frames
):
    edit_tasks(lambda first, *_: first.pop("annotations"))
    shutil.copytree(exports_directory / "label_studio_brush", "in/brush")
    assert_array_equal(read_mask(import_frames("in")[0].mask_path), expected_masks["oval"])


def test_predictions_and_skipped_tasks_are_unlabelled(edit_tasks, import_frames):
    def add_unfinished_work(first, second, third):
        second["annotations"][0]["was_cancelled"] = True
        third["predictions"] = third["drafts"] = first["annotations"]

    edit_tasks(add_unfinished_work)
    assert [frame.mask for frame in import_frames("in", empty_mask="none")[1:]] == ["", ""]


def test_several_annotators_are_rejected(edit_tasks, import_frames):
    edit_tasks(lambda first, *_: first["annotations"].append(dict(result=[])))
    with pytest.raises(DatasetError, match="task 1: it has 2 annotations"):
        import_frames("in")


def test_ground_truth_annotation_is_selected(edit_tasks, import_frames):
    def add_ground_truth(first, second, _):
        second["annotations"].append(first["annotations"][0] | dict(ground_truth=True))

    edit_tasks(add_ground_truth)
    assert import_frames("in")[1].mask_path


def test_separate_label_applies_to_its_region(edit_tasks, expected_masks, import_frames):
    def separate_label(first, *_):
        results = first["annotations"][0]["result"]
        labels = results[1]["value"].pop("polygonlabels")
        results[0] = dict(id=results[1]["id"], type="labels", value=dict(labels=labels))

    edit_tasks(separate_label)
    assert_array_equal(read_mask(import_frames("in")[0].mask_path), expected_masks["polygon"])


@pytest.mark.parametrize(
    "url", ["/data/local-files/?d=exam%201/a.png", "s3://bucket/exam/a.png?token=1", "a.png"]
)
def test_url_resolves_to_local_image(url, edit_tasks, import_frames):
    edit_tasks(lambda first, *_: first.update(data=dict(frame=url)))
    assert Path(import_frames("in")[0].image_path) == Path("in/images/a.png").resolve()


@settings(max_examples=25, derandomize=True, deadline=None)
@given(arrays(bool, st.tuples(st.integers(1, 5), st.integers(1, 5))))
def test_literal_runs_decode_to_their_alpha(mask):
    bits = f"{4 * mask.size:032b}{7:05b}" + "0010" * 4
    for is_foreground in mask.ravel():
        bits += f"0{0:02b}{3:03b}" + f"{90:08b}" * 3 + f"{255 * int(is_foreground):08b}"
    rle = np.packbits([int(bit) for bit in bits]).tolist()
    assert_array_equal(decode_brush_rle(rle, mask.shape[::-1]), mask)


@pytest.mark.parametrize(
    ("value", "expected_mask", "expects_weak_positive"),
    [
        (dict(text=["a polyp, too blurred to outline"]), "", False),
        (dict(rating=1), "", False),
        (dict(taxonomy=[["lesion", "Polyp"]]), "", True),
        (dict(taxonomy=[["finding", "No polyp"]]), "none", False),
    ],
)
def test_result_without_region_is_polyp_free_only_if_stated(
    value, expected_mask, expects_weak_positive, edit_tasks, import_frames
):
    edit_tasks(lambda _, second, __: second["annotations"][0].update(result=[dict(value=value)]))
    frame = import_frames("in")[1]
    assert (frame.mask, frame.is_weak_positive) == (expected_mask, expects_weak_positive)
