from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from helpers import build_random_model, generate_frames

from mmseg_polyp import PolypInferencer
from mmseg_polyp.data_index.sources import SourceFrame
from mmseg_polyp.errors import PolypError


@pytest.fixture(scope="module")
def inferencer(cma_work_dir):
    return PolypInferencer(cma_work_dir, device="cpu")


def predict_video(inferencer, frames):
    stream = inferencer.stream()
    return [stream(frame) for frame in frames]


def assert_equal_logits(actual_predictions, expected_predictions):
    for actual, expected in zip(actual_predictions, expected_predictions, strict=True):
        assert actual.logits.equal(expected.logits)


@pytest.mark.parametrize("shape, dtype", [((9, 9), "u1"), ((9, 9, 3), "f4"), ((0, 9, 3), "u1")])
def test_stream_rejects_invalid_array(inferencer, shape, dtype):
    with pytest.raises(PolypError, match="RGB uint8"):
        inferencer(np.zeros(shape, dtype))


def test_stream_rejects_nan_logits():
    model_file = build_random_model("demo_pld")
    model_file.segmentor.decode_head.conv_seg.bias.fill_(torch.nan)
    with pytest.raises(PolypError, match="not a number"):
        PolypInferencer(model_file)(generate_frames(1)[0])


def test_concurrent_streams_are_independent(inferencer):
    videos = [generate_frames(8, seed=seed) for seed in range(3)]
    sequential_results = [predict_video(inferencer, frames) for frames in videos]
    with ThreadPoolExecutor(3) as executor:
        concurrent_results = executor.map(lambda frames: predict_video(inferencer, frames), videos)
    for actual, expected in zip(concurrent_results, sequential_results, strict=True):
        assert_equal_logits(actual, expected)


def test_predict_frames_does_not_depend_on_future_frames(inferencer):
    images = generate_frames(5) + generate_frames(3, seed=1)
    # Copied before the next frame exists, so these logits cannot depend on it.
    stream = inferencer.stream()
    expected_logits = [stream(image).logits.clone() for image in images]

    frames = [SourceFrame(str(index), image, index) for index, image in enumerate(images)]
    results = list(inferencer.stream().predict_frames(frames, prefetch=True))
    for (_, prediction), expected in zip(results, expected_logits, strict=True):
        assert prediction.logits.equal(expected)


def test_predict_frames_yields_each_result_before_reading_next_frame(inferencer):
    read_indices = []

    def iter_frames():
        for index, image in enumerate(generate_frames(4)):
            read_indices.append(index)
            yield SourceFrame(str(index), image, index)

    results = inferencer.stream().predict_frames(iter_frames())
    assert [len(read_indices) for _ in results] == [1, 2, 3, 4]


def test_black_frames_do_not_change_state(inferencer):
    frames = generate_frames(14)
    black_frames = [np.zeros((100, 120, 3), np.uint8)] * 9
    predictions = predict_video(inferencer, black_frames + frames[:6] + black_frames + frames[6:])
    assert_equal_logits(predictions[9:15] + predictions[24:], predict_video(inferencer, frames))
    tissue_indices = {*range(9, 15), *range(24, 32)}
    for prediction in predictions[9:]:
        assert set(prediction.references) <= tissue_indices


def test_stream_recovers_from_frozen_frame_and_size_change(inferencer):
    small_frames = generate_frames(16)
    large_frames = generate_frames(16, (240, 200))
    frames = small_frames[:4] + [small_frames[4]] * 40 + large_frames[5:]
    actual_mask = predict_video(inferencer, frames)[-1].mask
    expected_mask = predict_video(inferencer, large_frames)[-1].mask
    assert actual_mask.shape == (200, 240)
    assert (actual_mask != expected_mask).mean() < 0.02


@pytest.mark.parametrize("is_endoscopic", [False, True])
def test_only_an_endoscopic_model_clears_the_mask_of_a_non_tissue_image(is_endoscopic):
    model_file = build_random_model("demo_pld")
    model_file.segmentor.decode_head.conv_seg.bias.fill_(50)
    if is_endoscopic:
        model_file.metadata.pipeline.insert(0, dict(type="CropToView"))
    cells = np.zeros((128, 128, 3), np.uint8)
    cells[(np.indices((128, 128)) % 16 < 5).all(0)] = 200
    prediction = PolypInferencer(model_file)(cells)
    assert prediction.view.is_empty
    assert prediction.mask.mean() == (0 if is_endoscopic else 1)
