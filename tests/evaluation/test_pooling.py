import numpy as np
import pytest
from comparison_helpers import create_clips, create_stills
from hypothesis import given, settings
from hypothesis import strategies as st

from mmseg_polyp.evaluation.events import EVENT_METRICS
from mmseg_polyp.evaluation.functional import ALL_METRICS
from mmseg_polyp.evaluation.pooling import PooledResult

WIDTHS = st.sampled_from([0, 30, 100])
CLIPS = st.lists(
    st.lists(st.tuples(WIDTHS, WIDTHS), min_size=3, max_size=5), min_size=1, max_size=3
)


@settings(max_examples=25)
@given(CLIPS)
def test_pooled_score_of_equal_runs_is_the_stored_score(clips):
    pred_widths, mask_widths = (
        {f"clip{index}": [frame[side] for frame in clip] for index, clip in enumerate(clips)}
        for side in (0, 1)
    )
    result = create_clips(pred_widths, mask_widths)
    pooled_result = PooledResult([result, result])
    for metric in (*ALL_METRICS, *EVENT_METRICS):
        assert pooled_result.compute_score(metric) == pytest.approx(
            result.scores[metric], nan_ok=True
        )


def test_folds_of_one_seed_are_one_sample():
    folds = [create_stills([30], first_index=2), create_stills([10, 20])]
    samples = PooledResult(folds, seeds=[0, 0]).compute_samples("recall")
    assert samples.numerators == pytest.approx(np.array([[0.1, 0.2, 0.3]]))


def test_seed_with_unfinished_fold_counts_in_score_but_not_in_samples():
    runs = [create_stills([10]), create_stills([30], first_index=1), create_stills([50])]
    result = PooledResult(runs, seeds=[0, 0, 1])
    assert result.compute_score("recall") == pytest.approx(0.3)
    assert len(result.compute_samples("recall").numerators) == 1
