import numpy as np
import pytest
from helpers import generate_tissue

from mmseg_polyp.errors import ConfigError
from mmseg_polyp.field_of_view import FieldOfView
from mmseg_polyp.streaming import Postprocessor, StillRule, TrackRule

VIEW = FieldOfView.from_option(np.zeros((40, 40, 3), np.uint8))
GRAY = generate_tissue((40, 40))[..., 0]
CONFIDENT, WEAK, SPECK = np.s_[2:12, 2:12], np.s_[20:30, 2:12], np.s_[2:4, 30:33]


def create_logits():
    logits = np.full((40, 40), -5, np.float32)
    logits[CONFIDENT] = logits[WEAK] = 1
    logits[5, 5] = logits[SPECK] = 6
    return logits


def create_mask(*regions):
    mask = np.zeros((40, 40), bool)
    for region in regions:
        mask[region] = True
    return mask


@pytest.mark.parametrize(
    ("options", "expected_regions"),
    [
        (None, [CONFIDENT, WEAK, SPECK]),
        (dict(confidence=0.9), [CONFIDENT, SPECK]),
        (dict(area=0.01), [CONFIDENT, WEAK]),
        (dict(confidence=0.9, area=0.01), [CONFIDENT]),
    ],
)
def test_still_rule_keeps_confident_and_large_components(options, expected_regions):
    postprocessor = Postprocessor(still_rule=StillRule.from_dict(options))
    mask = postprocessor.process_frame(create_logits(), VIEW).mask
    np.testing.assert_array_equal(mask, create_mask(*expected_regions))


@pytest.mark.parametrize(
    "rules",
    [dict(still_rule=StillRule(0.9, 0.01)), dict(track_rule=TrackRule(0.9, 0.9, min_area=0.01))],
    ids=["still", "track"],
)
def test_suppressed_components_are_candidates_with_their_logits(rules):
    segmentation = Postprocessor(**rules).process_frame(create_logits(), VIEW, GRAY)
    np.testing.assert_array_equal(segmentation.candidate_mask, create_mask(WEAK, SPECK))
    np.testing.assert_array_equal(segmentation.candidates.mask, create_mask(WEAK, SPECK))
    assert (segmentation.candidates.logits[SPECK] == 6).all()


def test_track_rule_replaces_still_rule():
    postprocessor = Postprocessor(track_rule=TrackRule(0.6, 0.6), still_rule=StillRule(0.9999))
    assert postprocessor.process_frame(create_logits(), VIEW, GRAY).mask[WEAK].all()


@pytest.mark.parametrize("track_rule", [None, TrackRule(0.9, 0.8)])
def test_scene_cut_is_flagged_on_frames_without_foreground(track_rule):
    postprocessor = Postprocessor(track_rule=track_rule)
    logits = np.full((40, 40), -5, np.float32)
    frames = [GRAY, GRAY, GRAY // 3, GRAY // 3]
    flags = [postprocessor.process_frame(logits, VIEW, gray).is_scene_cut for gray in frames]
    assert flags == [False, False, True, False]


@pytest.mark.parametrize(
    "options", [dict(confidence=1), dict(area=20), dict(start=0.9), dict(area="large"), 0.9]
)
def test_invalid_still_rule_is_rejected(options):
    with pytest.raises(ConfigError, match=r"test_cfg\.stills accepts"):
        StillRule.from_dict(options)
