"""How ``PolypInferencer.predict`` and the ``predict`` command interpret their source."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    compose_screen,
    generate_frames,
    generate_tissue,
    read_csv_rows,
    run_command,
    run_failing_command,
    save_image,
    write_video,
)
from PIL import Image

from mmseg_polyp import PolypInferencer
from mmseg_polyp.data_index.sources import find_source


@pytest.fixture(scope="module")
def inferencer(cma_work_dir):
    return PolypInferencer(cma_work_dir, device="cpu")


@pytest.fixture(scope="module")
def frame_directory(tmp_path_factory):
    """A directory of frames whose natural order differs from their lexicographic order."""
    directory = tmp_path_factory.mktemp("frames")
    for index, frame in enumerate(generate_frames(12)):
        save_image(directory / f"{index}.png", frame)
    return directory


def save_multipage_image(path, frames):
    other_pages = [Image.fromarray(frame) for frame in frames[1:]]
    return save_image(path, frames[0], save_all=True, append_images=other_pages)


@pytest.mark.parametrize("stills", [False, True])
def test_directory_is_predicted_as_video_or_stills(inferencer, frame_directory, stills):
    predict_frame = inferencer if stills else inferencer.stream()
    predictions = inferencer.predict(frame_directory, stills=stills)
    for prediction, frame in zip(predictions, generate_frames(12), strict=True):
        assert prediction.logits.equal(predict_frame(frame).logits)


def test_stills_flag_resets_references(cma_work_dir, frame_directory):
    assert run_command("predict", cma_work_dir, frame_directory, "--out", "out", "--stills") == 0
    assert {row["references"] for row in read_csv_rows()} == {"0 0"}


def test_multipage_image_is_predicted_page_by_page(inferencer):
    frames = generate_frames(5)
    predictions = list(inferencer.predict(save_multipage_image("pages.tif", frames)))
    assert (predictions[3].image == frames[3]).all()


def test_mixed_directory_is_processed_and_unreadable_files_are_reported(pld_work_dir, capsys):
    frames = generate_frames(5)
    Path("in").mkdir()
    codecs = {
        "a.ts": "libx264",
        "b.mpg": "mpeg2video",
        "c.wmv": "wmv2",
        "d.h264": "libx264",
        "e.mxf": "mpeg2video",
    }
    for name, codec in codecs.items():
        write_video(f"in/{name}", frames, codec=codec)
    save_image("in/f.jfif", frames[0], format="JPEG")
    save_multipage_image("in/g.tif", frames)
    save_multipage_image("in/h.gif", frames)
    unreadable_names = ("0-bad.png", "0-bad.mp4", "scan.dcm")
    for name in unreadable_names:
        Path("in", name).write_text("?")

    assert run_command("predict", pld_work_dir, "in", "--out", "out") == 1
    stderr = capsys.readouterr().err
    for expected_text in (*unreadable_names, "the other 36 frames"):
        assert expected_text in stderr
    frame_counts = Counter(row["name"].partition("/")[0] for row in read_csv_rows())
    assert frame_counts == dict.fromkeys("abcdegh", 5) | dict(f=1)


def test_view_that_exceeds_one_file_does_not_stop_other_files(pld_work_dir, capsys):
    for name, size in dict(a=(120, 100), b=(240, 200)).items():
        save_image(f"in/{name}1.png", generate_frames(1, size)[0])
        write_video(f"in/{name}.mp4", generate_frames(3, size))
    assert run_command("predict", pld_work_dir, "in", "--out", "out", "--view", "0,0,200,150") == 1
    stderr = capsys.readouterr().err
    for expected_text in ("a1: the view", "a/000000: the view", "Found"):
        assert expected_text in stderr
    assert [row["name"] for row in read_csv_rows()] == ["b1", "b/000000", "b/000001", "b/000002"]


def test_earlier_output_directory_is_skipped(pld_work_dir, capsys):
    save_image("in/a.png", generate_frames(1)[0])
    for output_directory in ("in/first", "in/second"):
        assert run_command("predict", pld_work_dir, "in", "--out", output_directory) == 0
    assert len(read_csv_rows("in/second")) == 1
    assert "in/first" in capsys.readouterr().err


@pytest.mark.parametrize(
    "source, expected_message",
    [("playlist.mp4", "video"), ("empty", "no images"), ("missing", "not exist")],
)
def test_predict_rejects_invalid_source(cma_work_dir, capsys, source, expected_message):
    write_video("real.mp4", generate_frames(2))
    Path("playlist.mp4").write_text("ffconcat version 1.0\nfile real.mp4\n")
    Path("empty").mkdir()
    message = run_failing_command(capsys, "predict", cma_work_dir, source, "--out", "out")
    assert expected_message in message


def test_symlink_to_parent_directory_is_skipped():
    save_image("in/inner/a.png", generate_tissue())
    Path("in/inner/parent").symlink_to("..")
    source = find_source("in")
    assert source.count_frames() == 1
    assert source.skipped_paths == [Path("in/inner/parent")]


def test_case_directory_is_classified_by_image_similarity():
    for index in range(4):
        save_image(f"in/case1/{index}.png", generate_tissue(seed=index))
        save_image(f"in/case2/{index}.png", np.roll(generate_tissue(), index, 1))
    assert [clip.is_stills for clip in find_source("in").clips] == [True, False]


def test_directory_is_classified_by_name_and_similarity_unless_overridden():
    for index in range(6):
        unrelated_screen = compose_screen(generate_tissue(seed=index))
        save_image(f"in/unrelated/{index}.png", unrelated_screen)
        save_image(f"in/seq3/{index}.png", unrelated_screen)
        shifted_screen = compose_screen(np.roll(generate_tissue(), 3 * index, 1))
        save_image(f"in/frames/{index}.png", shifted_screen)
    is_stills = {clip.name: clip.is_stills for clip in find_source("in").clips}
    assert is_stills == dict(frames=False, seq3=False, unrelated=True)
    assert not any(clip.is_stills for clip in find_source("in", stills=False).clips)
