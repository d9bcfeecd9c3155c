import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import generate_frames, generate_sample, save_image, write_video
from numpy.testing import assert_array_equal

from mmseg_polyp.errors import DatasetError
from mmseg_polyp.fileio.masks import read_mask

POLYP = '<polygon label="polyp" points="8,8;24,8;24,20;8,20" z_order="1"/>'


def write_xml(images, meta=""):
    """Write ``in``, from the attributes and the children of each image, by name."""
    elements = ""
    for index, (name, (attributes, children)) in enumerate(images.items()):
        save_image(f"in/images/{name}.PNG", generate_sample(index)[0])
        elements += f'<image id="{index}" name="{name}" {attributes}>{children}</image>'
    Path("in/annotations.xml").write_text(
        f"<annotations><meta>{meta}</meta>{elements}</annotations>"
    )


def test_images_match_annotation_tool(exports_directory, expected_masks, import_frames):
    first, second = import_frames(exports_directory / "cvat_images")
    assert_array_equal(
        read_mask(first.mask_path), expected_masks["polygon"] | expected_masks["oval"]
    )
    assert second.mask == ""


def test_track_ends_at_outside_frame(exports_directory, expected_masks, import_frames):
    first, second = import_frames(exports_directory / "cvat_video")
    assert_array_equal(read_mask(first.mask_path), expected_masks["polygon"])
    assert (second.mask, second.clip) == ("", "cvat_video")


def test_frames_between_keyframes_are_never_polyp_free(exports_directory, import_frames):
    path = Path(shutil.copy(exports_directory / "cvat_video/default.xml", "tracks.xml"))
    path.write_text(path.read_text().replace('frame="1" o', 'frame="2" o').replace(">2<", ">4<"))
    video_path = Path(write_video("video.mp4", generate_frames(5, (64, 48))))
    frames = import_frames(path, video_path=video_path, empty_mask="none")
    assert [Path(frame.mask).name for frame in frames] == ["000000.png", "", "none", "none", ""]


@pytest.mark.parametrize(
    ("other_shape", "expected_area"),
    [
        ('<polygon label="snare" points="8,8;12,8;12,20;8,20" z_order="2"/>', 12 * 12),
        ('<polygon label="snare" points="8,8;12,8;12,20;8,20" z_order="0"/>', 16 * 12),
        ('<box label="snare" xtl="0" ytl="0" xbr="30" ybr="30" z_order="2"/>', 16 * 12),
        ('<polyline label="snare" points="0,0;30,30" z_order="2"/>', 16 * 12),
    ],
)
def test_only_a_higher_region_covers_a_polyp(other_shape, expected_area, import_frames):
    write_xml(dict(a=("", other_shape + POLYP)))
    [frame] = import_frames("in", labels=["polyp"])
    assert read_mask(frame.mask_path).sum() == expected_area


def test_ellipse_is_rotated_clockwise(import_frames):
    write_xml(dict(a=("", '<ellipse label="polyp" cx="30" cy="24" rx="16" ry="4" rotation="45"/>')))
    mask = read_mask(import_frames("in")[0].mask_path)
    assert (mask[32, 38], mask[16, 38]) == (1, 0)
    assert mask.sum() == pytest.approx(np.pi * 16 * 4, rel=0.05)


def test_tag_states_polyp_free(import_frames):
    write_xml(dict(a=("", POLYP), b=("", '<tag label="No polyp"/>')))
    assert import_frames("in")[1].mask == "none"


def test_each_video_task_is_a_clip(import_frames):
    tasks = "".join(
        f"<task><id>{task_id}</id><name>exam</name><mode>interpolation</mode></task>"
        for task_id in (4, 7)
    )
    task_ids = dict(frame_000000=4, frame_000000_1=7, frame_000001=7)
    images = {name: (f'task_id="{task_id}"', POLYP) for name, task_id in task_ids.items()}
    write_xml(images, f"<project><tasks>{tasks}</tasks></project>")
    assert [frame.clip for frame in import_frames("in")] == ["exam-4", "exam-7", "exam-7"]


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ('<box label="polyp" xtl="4" ytl="4" xbr="30" ybr="30"/>', "only a box"),
        ('<points label="polyp" points="4,4"/>', "type points"),
        ('<mask label="polyp" left="0" top="0" width="2" height="2" rle="1, 9"/>', "sum to 4"),
        ("<polygon", "not XML"),
    ],
)
def test_invalid_shape_is_rejected(shape, message, import_frames):
    write_xml(dict(a=("", shape)))
    with pytest.raises(DatasetError, match=message):
        import_frames("in")
