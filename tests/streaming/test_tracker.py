import cv2
import numpy as np
import pytest
from helpers import run_failing_command
from hypothesis import given
from hypothesis import strategies as st

from mmseg_polyp.errors import ConfigError
from mmseg_polyp.streaming import Tracker, TrackRule

TEXTURE = cv2.resize(
    np.random.default_rng(0).integers(256, size=(24, 48), dtype=np.uint8), (256, 128)
)
# Peak logits, relative to the thresholds 0.999 (start), 0.9 (keep) and 0.5 (mask).
ABOVE_START, ABOVE_KEEP, BELOW_KEEP, BACKGROUND = 9, 4, 1, -9
PEAK_SEQUENCES = st.lists(
    st.sampled_from([ABOVE_START, ABOVE_KEEP, BELOW_KEEP, BACKGROUND]), min_size=2, max_size=8
)


def create_frame(camera_shift, peak_logit, x=90):
    """Return the (gray, logits) of a 6 x 6 component at ``x`` on a panning texture."""
    logits = np.full(TEXTURE.shape, BACKGROUND, np.float32)
    logits[60:66, x : x + 6] = peak_logit
    columns = slice(camera_shift, camera_shift + 128)
    return TEXTURE[:, columns].copy(), logits[:, columns].copy()


def detect_foreground(frames):
    """Return 1 for each frame in which the tracker keeps a component, and otherwise 0."""
    tracker = Tracker(TrackRule(0.999, 0.9, previous_weight=0), threshold=0.5)
    outputs = [tracker.update(gray, logits) for gray, logits in frames]
    # Evaluated after the last frame, so that a later update of an earlier output is detected.
    return [int((logits > 0).any()) for logits in outputs]


def test_track_starts_above_start_threshold_and_continues_above_keep_threshold():
    peaks = [ABOVE_KEEP, ABOVE_START, ABOVE_KEEP, BACKGROUND]
    peaks += [ABOVE_KEEP, BELOW_KEEP, BELOW_KEEP, ABOVE_KEEP]
    assert detect_foreground(create_frame(0, peak) for peak in peaks) == [0, 1, 1, 0, 1, 0, 0, 0]


def test_suppressed_component_is_just_below_threshold():
    gray, logits = create_frame(0, ABOVE_KEEP)
    filtered_logits = Tracker(TrackRule(0.999, 0.9), threshold=0.5).update(gray, logits)
    assert -0.1 < filtered_logits[62, 92] < 0
    assert filtered_logits[0, 0] == BACKGROUND


def test_track_follows_optical_flow():
    # Each shift exceeds the component's width, so consecutive positions do not overlap.
    frames = [
        create_frame(0, ABOVE_START),
        create_frame(8, ABOVE_KEEP),
        create_frame(16, ABOVE_KEEP),
    ]
    assert detect_foreground(frames) == [1, 1, 1]


def test_track_does_not_stay_at_fixed_image_coordinates():
    frames = [create_frame(0, ABOVE_START), create_frame(8, ABOVE_KEEP, x=98)]
    assert detect_foreground(frames) == [1, 0]


def test_track_ends_at_scene_cut():
    gray, logits = create_frame(0, ABOVE_KEEP)
    assert detect_foreground([create_frame(0, ABOVE_START), (255 - gray, logits)]) == [1, 0]


@given(PEAK_SEQUENCES)
def test_tracker_matches_causal_reference_implementation(peaks):
    expected = []
    for peak in peaks:
        # With timeout_frames=1, a detection in either of the last two frames keeps a track active.
        is_track_active = any(expected[-2:])
        expected.append(int(peak == ABOVE_START or (peak == ABOVE_KEEP and is_track_active)))
    frames = [create_frame(2 * index, peak) for index, peak in enumerate(peaks)]
    assert detect_foreground(frames) == expected


def test_track_rule_round_trips_stored_keys():
    options = dict(start=0.99, keep=0.9, memory=0.4, patience=3, cut=20.0)
    rule = TrackRule.from_test_cfg(dict(tracks=options))
    assert rule == TrackRule(
        start_threshold=0.99,
        keep_threshold=0.9,
        previous_weight=0.4,
        timeout_frames=3,
        scene_cut_threshold=20.0,
    )
    assert list(rule.to_dict().items()) == list(options.items())


@pytest.mark.parametrize("test_cfg", [None, dict(mode="whole"), dict(tracks=None)])
def test_track_rule_is_none_without_tracks(test_cfg):
    assert TrackRule.from_test_cfg(test_cfg) is None


@pytest.mark.parametrize(
    "options",
    [
        dict(start=0.9),
        dict(start=0.8, keep=0.9),
        dict(start="high", keep=0.9),
        dict(start=0.9, keep=0.8, memory=1),
        dict(start=0.9, keep=0.8, patience=255),
        dict(start_threshold=0.9, keep_threshold=0.8),
        True,
    ],
)
def test_track_rule_rejects_invalid_options(options):
    with pytest.raises(ConfigError, match=r"test_cfg\.tracks needs"):
        TrackRule.from_dict(options)


def test_train_rejects_invalid_track_rule(image_data_root, capsys):
    options = "--data-root", image_data_root, "--cfg-options", "model.test_cfg.tracks.strat=0.9"
    assert "test_cfg.tracks needs" in run_failing_command(capsys, "train", "demo_pld", *options)
