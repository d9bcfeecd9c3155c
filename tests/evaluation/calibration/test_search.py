from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import generate_tissue, save_image

from mmseg_polyp.data_index.records import POLYP_FREE, FrameRecord
from mmseg_polyp.errors import ConfigError, DatasetError, PolypError
from mmseg_polyp.evaluation import FrameResult
from mmseg_polyp.evaluation.calibration import (
    CalibrationLimits,
    OperatingPoint,
    RecordedFrame,
    resolve_limits,
    search,
    search_operating_point,
)
from mmseg_polyp.evaluation.calibration.sweep import RuleGrid, sweep_unit
from mmseg_polyp.evaluation.sample_scoring import Sample
from mmseg_polyp.field_of_view import FieldOfView
from mmseg_polyp.streaming import Postprocessor
from mmseg_polyp.streaming.components import probability_to_logit

SIZE = 32
VIEW = FieldOfView.from_option(np.zeros((SIZE, SIZE, 3), np.uint8))
GRAY = generate_tissue((SIZE, SIZE))[..., 0]
POLYP = np.s_[8:20, 8:20]
UNCALIBRATED = OperatingPoint(0.5, None, None)


@pytest.fixture(autouse=True)
def mask_file(offline):
    mask = np.zeros((SIZE, SIZE), np.uint8)
    mask[POLYP] = 255
    save_image("mask.png", mask)


def create_logits(peak):
    logits = np.full((SIZE, SIZE), -6, np.float32)
    if peak:
        logits[POLYP] = probability_to_logit(peak)
    return logits


def record_frames(all_logits, has_polyp, clip=""):
    frames = []
    for position, logits in enumerate(all_logits):
        stem = f"{clip}-{has_polyp}-{position}"
        result = FrameResult(clip, stem, {}, mask_path="mask.png" if has_polyp else None)
        if clip:
            result.position, result.time = position, position / 10
            result.is_endpoint = position in (0, len(all_logits) - 1)
        sample = Sample(
            "clips" if clip else "stills", "sun-seg" if clip else "image", "val", result
        )
        frames.append(RecordedFrame(sample, True, VIEW, Path(f"{stem}.npy")))
        frames[-1].write_arrays(logits, GRAY if clip else None)
    return frames


def record_peaks(peaks, has_polyp, clip=""):
    return record_frames(list(map(create_logits, peaks)), has_polyp, clip)


def record_stills():
    return record_peaks([0.91, 0.997], True) + record_peaks([0.88, 0.94, 0, 0], False)


def record_clips():
    return record_peaks([0.997] * 8, True, "polyp") + record_peaks([0.975] * 8, False, "normal")


@pytest.mark.parametrize(("limit", "expected_dice"), [(0.25, 1), (0, 0.5)])
def test_search_finds_best_dice_under_limit(limit, expected_dice):
    limits = {"stills": {"false_alarm_rate": limit}}
    scores = search_operating_point(record_stills(), UNCALIBRATED, limits, 0.5).scores["stills"]
    assert (scores["dice"], scores["false_alarm_rate"]) == (expected_dice, limit)


def test_stills_and_video_get_separate_rules():
    limits = {"stills": {"false_alarm_rate": 0.25}, "video": {"false_events_per_minute": 0}}
    calibration = search_operating_point(
        record_stills() + record_clips(), UNCALIBRATED, limits, 0.5
    )
    point = calibration.operating_point
    assert point.still_rule.min_confidence < 0.91
    assert point.track_rule.start_threshold > 0.975
    assert calibration.scores["video"]["polyp_sensitivity"] == 1


def test_still_rule_is_scored_on_video_frames_without_polyp_stills():
    frames = record_peaks([0.94], False) + record_peaks([0.955] * 4, True, "polyp")
    limits = {"stills": {"false_alarm_rate": 0}}
    point = search_operating_point(frames, UNCALIBRATED, limits, 0.5).operating_point
    assert point.still_rule.min_confidence == 0.95


def test_track_rule_is_scored_on_stills_without_polyp_clips():
    frames = record_peaks([0.955], True) + record_peaks([0.94] * 4, False, "normal")
    limits = {"video": {"false_alarm_rate": 0}}
    point = search_operating_point(frames, UNCALIBRATED, limits, 0.5).operating_point
    assert point.track_rule.start_threshold == 0.95


def test_limit_holds_if_sweep_underestimates(monkeypatch):
    def underestimate(*args):
        totals = sweep_unit(*args)
        return totals._replace(false_alarm_count=totals.false_alarm_count / 100)

    monkeypatch.setattr(search, "sweep_unit", underestimate)
    limits = {"stills": {"false_alarm_rate": 0.1}}
    scores = search_operating_point(record_stills(), UNCALIBRATED, limits, 0.5).scores
    assert scores["stills"]["false_alarm_rate"] == 0


def test_unreachable_limit_is_reported():
    frames = record_peaks([0.9], True) + record_peaks([0.99], False)
    with pytest.raises(PolypError, match="no operating point finds any polyp"):
        search_operating_point(frames, UNCALIBRATED, {"stills": {"false_alarm_rate": 0}}, 0.5)


@pytest.mark.parametrize("seed", range(2))
def test_sweep_equals_postprocessor(seed):
    rng = np.random.default_rng(seed)
    noise = rng.normal(0, 2.5, (10, 6, 6)).astype(np.float32)
    all_logits = [cv2.resize(frame_noise, (SIZE, SIZE)) for frame_noise in noise]
    grid = RuleGrid(UNCALIBRATED)
    totals = sweep_unit(record_frames(all_logits, True, "polyp"), grid)
    for threshold_index, rule_index in rng.integers(0, grid.shape, (12, 2)):
        threshold = grid.thresholds[threshold_index]
        postprocessor = Postprocessor(threshold, grid.get_track_rule(rule_index, threshold))
        masks = [postprocessor.process_frame(logits, VIEW, GRAY).mask for logits in all_logits]
        expected = np.mean([2 * mask[POLYP].sum() / (mask.sum() + 144) for mask in masks[1:-1]])
        assert totals.dice_sum[threshold_index, rule_index] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("masks", "clip", "limits", "message"),
    [
        (["mask.png"], "", dict(max_false_alarm_rate=0.1), "no polyp-free frames"),
        ([POLYP_FREE], "", dict(max_false_alarm_rate=0.1), "no frame with a polyp"),
        (["mask.png", POLYP_FREE], "", dict(max_false_events=1), "no polyp-free video"),
        (["mask.png", POLYP_FREE], "", dict(max_video_false_alarm_rate=0), "no polyp-free video"),
        (["mask.png", POLYP_FREE] * 2, "a", dict(max_false_events=1), "no frame times"),
    ],
)
def test_resolve_limits_names_missing_data(masks, clip, limits, message):
    frames = [FrameRecord("image.png", mask, clip=clip) for mask in masks]
    with pytest.raises(DatasetError, match=message):
        resolve_limits(frames, CalibrationLimits(**limits), 0.5, None)


def test_specific_limit_replaces_common_limit():
    limits = CalibrationLimits(max_false_alarm_rate=0.1, max_video_false_alarm_rate=0.02)
    assert limits.resolve({"stills": True, "video": True}) == {
        "stills": {"false_alarm_rate": 0.1},
        "video": {"false_alarm_rate": 0.02},
    }


@pytest.mark.parametrize("limits", [{}, dict(max_false_alarm_rate=5), dict(max_false_events=-1)])
def test_invalid_limits_are_rejected(limits):
    with pytest.raises(ConfigError, match="max_false"):
        CalibrationLimits(**limits)
