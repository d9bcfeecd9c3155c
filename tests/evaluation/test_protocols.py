import numpy as np
import pytest

from mmseg_polyp.evaluation.functional import compute_frame_metrics
from mmseg_polyp.evaluation.protocols import FrameResult, aggregate_results


def create_square(size, value):
    return np.pad(np.full((size, size), value, np.uint8), (4, 60 - size))


# Each is a (prediction, mask) pair.
TRUE_POSITIVE = create_square(9, 255), create_square(9, 1)
FALSE_NEGATIVE = create_square(9, 0), create_square(9, 1)
FALSE_POSITIVE = create_square(9, 255), create_square(9, 0)
TRUE_NEGATIVE = create_square(9, 0), create_square(9, 0)


def score_clips(clips, protocol="sun-seg"):
    """Aggregate ``clips``, which maps each clip name to its (prediction, mask) pairs."""
    frame_results = []
    for clip, pairs in clips.items():
        for position, (prediction, mask) in enumerate(pairs):
            values, curves = compute_frame_metrics(prediction, mask)
            is_endpoint = position in (0, len(pairs) - 1)
            frame = FrameResult(
                clip, str(position), values, position=position, is_endpoint=is_endpoint
            )
            frame_results.append((frame, curves))
    return aggregate_results(frame_results, protocol)


def score_images(pairs):
    return score_clips({"": pairs}, "image")


def test_image_protocol_weights_images_equally():
    large_detected = create_square(50, 255), create_square(50, 1)
    small_undetected = create_square(3, 0), create_square(3, 1)
    assert score_images([large_detected, small_undetected]).scores["dice"] == 0.5


def test_false_alarm_rate_thresholds_above_level_127():
    pairs = [(create_square(9, level), create_square(9, 0)) for level in (0, 127, 128, 255)]
    assert score_images(pairs).scores["false_alarm_rate"] == 0.5


@pytest.fixture(scope="module")
def unequal_clips_result():
    return score_clips(
        dict(
            a=[FALSE_NEGATIVE, TRUE_POSITIVE, FALSE_NEGATIVE],
            b=[TRUE_POSITIVE, FALSE_NEGATIVE, FALSE_NEGATIVE, FALSE_NEGATIVE, TRUE_POSITIVE],
            short=[TRUE_POSITIVE, TRUE_POSITIVE],
        )
    )


def test_sun_seg_protocol_weights_clips_equally_without_endpoints(unequal_clips_result):
    assert unequal_clips_result.scores["dice"] == 0.5


def test_sun_seg_protocol_skips_clip_without_interior_frames(unequal_clips_result):
    assert unequal_clips_result.find_skipped_clips() == ["short"]


@pytest.fixture(scope="module")
def flickering_clips_result():
    interior_frames = [TRUE_POSITIVE, FALSE_NEGATIVE, TRUE_POSITIVE, TRUE_POSITIVE]
    interior_frames += [TRUE_NEGATIVE, TRUE_NEGATIVE]
    return score_clips(
        dict(a=[FALSE_NEGATIVE, *interior_frames, FALSE_POSITIVE], b=[FALSE_POSITIVE] * 4)
    )


def test_flicker_counts_prediction_changes_at_constant_label(flickering_clips_result):
    # Of the six interior frame pairs, one changes its label. Two of the others change prediction.
    assert flickering_clips_result.scores["flicker"] == 2 / 5


def test_detection_rate_is_averaged_over_interior_polyp_frames(flickering_clips_result):
    assert flickering_clips_result.scores["detection_rate"] == 3 / 4


def test_find_polyp_free_clips_lists_clips_with_empty_masks(flickering_clips_result):
    assert flickering_clips_result.find_polyp_free_clips() == ["b"]


def test_flicker_is_nan_for_still_images():
    assert np.isnan(score_images([TRUE_POSITIVE, FALSE_NEGATIVE]).scores["flicker"])
