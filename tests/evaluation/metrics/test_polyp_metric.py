import numpy as np
import pytest
import torch

from mmseg_polyp.errors import ConfigError, PolypError
from mmseg_polyp.evaluation import PolypMetric
from mmseg_polyp.evaluation.metrics.polyp_metric import pack_output
from mmseg_polyp.utils.resizing import quantize_probability


def create_data_sample(subset_name, is_detected=True, channel_count=1):
    gt_mask = torch.zeros(1, 8, 8)
    gt_mask[:, 2:6, 2:6] = 1
    pred_mask = gt_mask if is_detected else torch.zeros_like(gt_mask)
    return {
        "set": subset_name,
        "seg_logits": {"data": pred_mask.repeat(channel_count, 1, 1)},
        "pred_sem_seg": {"data": pred_mask},
        "gt_sem_seg": {"data": gt_mask},
    }


def test_evaluate_returns_subset_scores_and_their_unweighted_mean():
    metric = PolypMetric(log_table=False)
    data_samples = [
        create_data_sample("a"),
        create_data_sample("a"),
        create_data_sample("b", is_detected=False),
    ]
    metric.process(None, data_samples)
    scores = metric.evaluate(len(data_samples))
    assert (scores["a/dice"], scores["b/dice"], scores["dice"]) == (1, 0, 0.5)


def test_process_rejects_more_than_two_classes():
    with pytest.raises(ConfigError, match="two classes, got 3"):
        PolypMetric().process(None, [create_data_sample("a", channel_count=3)])


def score_random_frames(device, num_workers):
    generator = torch.Generator().manual_seed(0)
    metric = PolypMetric(log_table=False, num_workers=num_workers)
    for index in range(12):
        probability = torch.rand(1, 8, 8, generator=generator).to(device)
        data_sample = create_data_sample("a") | {
            "stem": str(index),
            "seg_logits": {"data": probability},
            "pred_sem_seg": {"data": probability > 0.5},
            "references": [torch.tensor([index, 0], device=device)],
        }
        metric.process(None, [data_sample])
    metric.evaluate(12)
    return metric.subset_results["a"].columns


@pytest.mark.filterwarnings("ignore:.*use of fork")
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_worker_processes_give_results_of_threads(device):
    np.testing.assert_equal(score_random_frames(device, 2), score_random_frames("cpu", 0))


@pytest.mark.filterwarnings("ignore:.*use of fork")
@pytest.mark.parametrize("num_workers", [0, 1])
def test_nan_output_is_reported(num_workers):
    data_sample = create_data_sample("a")
    data_sample["seg_logits"]["data"][0, 0, 0] = torch.nan
    metric = PolypMetric(num_workers=num_workers)
    metric.process(None, [data_sample])
    with pytest.raises(PolypError, match="not a number"):
        metric.evaluate(1)


def test_pack_output_rounds_as_saved_probability_maps():
    probability = (torch.arange(511) / 510)[None]
    levels = pack_output(probability, probability > 0.5)[0]
    np.testing.assert_array_equal(levels, quantize_probability(probability.numpy()))
