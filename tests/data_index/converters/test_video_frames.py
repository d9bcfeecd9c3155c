from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from helpers import generate_sample
from hypothesis import given, settings
from hypothesis import strategies as st

from mmseg_polyp.data_index.converters import AnnotatedImage
from mmseg_polyp.data_index.converters.video_frames import assign_videos
from mmseg_polyp.data_index.records import FrameRecord
from mmseg_polyp.errors import DatasetError


def assign_names(names):
    records = [FrameRecord("", "") for _ in names]
    assign_videos([AnnotatedImage(name, None, None) for name in names], records, "export")
    return records


def create_cvat_names(lengths):
    """Name the frames of a project's videos as CVAT does."""
    counts = Counter()
    names = []
    for length in lengths:
        for number in range(length):
            names.append(f"frame_{number:06}_{counts[number]}".removesuffix("_0"))
            counts[number] += 1
    return names


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 5), min_size=1, max_size=4))
def test_cvat_project_has_a_clip_for_each_video(lengths):
    clips = [record.clip for record in assign_names(create_cvat_names(lengths))]
    distinct_clips = list(dict.fromkeys(clips))
    assert clips == np.repeat(distinct_clips, lengths).tolist()


def test_sorted_cvat_project_of_unequal_videos_is_rejected():
    with pytest.raises(DatasetError, match="export each task"):
        assign_names(sorted(create_cvat_names([2, 4])))


@pytest.mark.parametrize(
    "template",
    [
        "exam{video}_frame_{number}",
        "video{video}_{number:04}",
        "exam{video}_mp4-{number:04}_jpg.rf.a{video}{number}",
        "{number:07x}{video}-exam{video}_frame{number}",
        "exam{video}/frame_{number:06}",
        "clip{video}/{number}",
    ],
)
def test_names_state_clips_and_order(template, write_coco, import_frames):
    names = [template.format(video=video, number=number) for number in (10, 9) for video in (1, 2)]
    frames = import_frames(write_coco(names))
    assert [frame.name for frame in frames] == [Path(names[index]).name for index in (2, 0, 3, 1)]
    assert frames[0].clip == frames[1].clip != frames[2].clip == frames[3].clip
    assert len({frame.patient for frame in frames}) == 2


def test_coco_video_ids_state_clips(write_coco, import_frames):
    fields = [
        dict(video_id=1, frame_id=1),
        dict(video_id=1, frame_id=0),
        dict(video_id=2, frame_id=5),
    ]
    frames = import_frames(write_coco("abc", image_fields=fields, videos=[dict(id=1, name="exam")]))
    assert [(frame.clip, frame.name) for frame in frames] == [
        ("exam", "b"),
        ("exam", "a"),
        ("video2", "c"),
    ]


@pytest.mark.parametrize("is_video", [False, True])
def test_similarity_decides_for_other_numbered_names(is_video, write_coco, import_frames):
    names = [f"exam_{number}" for number in range(5)]
    images = [np.roll(generate_sample(0)[0], shift, axis=1) for shift in range(5)]
    frames = import_frames(write_coco(names, images if is_video else None))
    assert {frame.clip for frame in frames} == {"exam" if is_video else ""}


def test_augmented_copies_of_frames_are_stills_of_one_patient():
    records = assign_names([f"exam_mp4-000{index // 2}_jpg.rf.{index}" for index in range(4)])
    assert {(record.clip, record.patient) for record in records} == {("", "exam")}


def test_annotations_of_several_videos_do_not_label_one(write_coco, import_frames):
    path = write_coco(["first_sample_000001", "second_sample_000002"])
    with pytest.raises(DatasetError, match="of 2 videos"):
        import_frames(path, video_path=path)
