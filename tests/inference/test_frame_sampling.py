"""``data sample``: the selection, the written frames and their import."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import compose_screen, generate_tissue, run_command, write_video
from hypothesis import given, settings
from hypothesis import strategies as st

from mmseg_polyp.data_index import index_dataset
from mmseg_polyp.errors import PolypError
from mmseg_polyp.fileio.images import read_image
from mmseg_polyp.fileio.masks import read_mask
from mmseg_polyp.inference.frame_sampling import find_videos
from mmseg_polyp.inference.frame_sampling.features import compute_sharpness, compute_uncertainty
from mmseg_polyp.inference.frame_sampling.selection import (
    Candidate,
    CandidatePool,
    select_candidates,
)

PRELABEL_PATH = Path("sample/annotations/instances_default.json")
POLYP_SLICES = np.s_[80:120, 70:120]


def generate_textured_tissue(seed, size=(190, 200)):
    noise = np.random.default_rng(seed).normal(0, 25, size[::-1])
    texture = cv2.GaussianBlur(noise, (0, 0), 1)[..., None]
    return (generate_tissue(size, seed) + texture).clip(0, 255).astype(np.uint8)


def create_candidate(frame_index, scene, uncertainty=0.1, sharpness=0.12, video="a"):
    return Candidate(video, frame_index, None, uncertainty, sharpness, np.eye(8)[scene], None, [])


def select_indices(candidates, count):
    return sorted(candidate.frame_index for candidate in select_candidates(candidates, count))


def test_selection_prefers_uncertain_frames():
    candidates = [create_candidate(10 * index, index, index % 2) for index in range(6)]
    assert select_indices(candidates, 3) == [10, 30, 50]


def test_selection_skips_blurred_and_repeated_frames():
    candidates = [
        create_candidate(0, 0, uncertainty=0.5),
        create_candidate(10, 0, uncertainty=0.4),
        create_candidate(20, 1, uncertainty=0.6, sharpness=0.07),
        create_candidate(30, 2, uncertainty=0),
    ]
    assert select_indices(candidates, 4) == [0, 30]


def test_selection_avoids_adjacent_frames():
    uncertainties = {0: 0.5, 1: 0.4, 100: 0.1}
    candidates = [
        create_candidate(frame_index, scene, uncertainty)
        for scene, (frame_index, uncertainty) in enumerate(uncertainties.items())
    ]
    assert select_indices(candidates, 2) == [0, 100]


def test_selection_covers_every_video():
    candidates = [create_candidate(10 * index, index, 0.5) for index in range(3)]
    candidates.append(create_candidate(0, 3, uncertainty=0, video="b"))
    assert {candidate.video for candidate in select_candidates(candidates, 2)} == {"a", "b"}


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=100), st.integers(1, 8))
def test_pool_is_bounded_and_keeps_the_best_frame(priorities, capacity):
    pool = CandidatePool(capacity)
    for index, priority in enumerate(priorities):
        pool.offer_frame("a", index, priority, lambda index=index: index)
        assert len(pool.candidates) <= capacity
    assert np.argmax(priorities) in pool.candidates


@pytest.mark.parametrize("kernel_size", [(7, 7), (11, 1), (1, 11)])
def test_blur_lowers_sharpness_despite_text(kernel_size):
    image = generate_textured_tissue(0, (256, 256))
    blurred = cv2.putText(cv2.blur(image, kernel_size), "ID 07", (20, 40), 0, 0.7, (255,) * 3)
    assert compute_sharpness(blurred) < 0.6 * compute_sharpness(image)


def test_uncertainty_is_entropy():
    assert compute_uncertainty(np.zeros((4, 4))) == pytest.approx(np.log(2))
    assert compute_uncertainty(np.full((4, 4), -1000.0)) == 0


def test_videos_get_unique_portable_names():
    paths = [Path("a/exam 1.mp4"), Path("b/exam 1.mp4"), Path("b/other.mp4")]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    assert [clip.name for clip in find_videos(paths).clips] == ["a_exam_1", "b_exam_1", "other"]
    with pytest.raises(PolypError, match="pass each once"):
        find_videos(paths[:1] * 2)


@pytest.fixture
def sample_directory(chroma_key_model):
    """A sample of two screen recordings, whose odd frames are blurred."""
    for video_index, name in enumerate(["first", "second"]):
        frames = []
        for index in range(4):
            tissue = generate_textured_tissue(4 * video_index + index)
            tissue[POLYP_SLICES] = (40, 200, 60)
            if index % 2:
                tissue = cv2.GaussianBlur(tissue, (0, 0), 3)
            frames.append(compose_screen(tissue, size=(400, 224)))
        write_video(f"{name}.mp4", frames)
    options = ("--model", chroma_key_model, "--count", 4, "--out", "sample")
    assert run_command("data", "sample", "first.mp4", "second.mp4", *options) == 0
    return Path("sample")


def test_only_the_tissue_of_sharp_frames_is_written(sample_directory):
    paths = sorted(sample_directory.rglob("*.png"))
    assert [path.stem for path in paths] == [
        f"{name}_sample_{index:06}" for name in ("first", "second") for index in (0, 2)
    ]
    for image in map(read_image, paths):
        assert not image[:, :190].any()
        assert image[30:80, 230:360].all()


def test_import_gives_model_labelled_stills_of_each_video(sample_directory):
    assert run_command("data", "import", sample_directory, "--out", "out") == 0
    frames = index_dataset(Path("out")).frames
    assert [frame.patient for frame in frames] == ["first", "first", "second", "second"]
    for frame in frames:
        assert (frame.clip, frame.is_model_labelled) == ("", True)
        mask = read_mask(frame.mask_path)
        polyp = mask[10:, 200:][POLYP_SLICES]
        assert 2 * polyp.sum() / (polyp.size + mask.sum()) > 0.85


def test_corrected_export_replaces_prelabels(sample_directory):
    content = json.loads(PRELABEL_PATH.read_text())
    del content["info"]
    content["annotations"] = [content["annotations"][0] | dict(attributes={})]
    (sample_directory / "result.json").write_text(json.dumps(content))
    assert run_command("data", "import", "sample", "--empty", "polyp-free", "--out", "out") == 0
    frames = index_dataset(Path("out")).frames
    assert [frame.mask == "none" for frame in frames] == [False, True, True, True]
    assert not any(frame.is_model_labelled for frame in frames)
