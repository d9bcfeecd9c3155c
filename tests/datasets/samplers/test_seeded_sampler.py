from itertools import islice

import pytest
from mmengine import Config
from mmengine.dataset import DefaultSampler, InfiniteSampler
from mmseg.registry import DATA_SAMPLERS

from mmseg_polyp.datasets import SeededSampler
from mmseg_polyp.datasets.samplers import seeded_sampler


class SeededList(list):
    accepts_seeded_indices = True


DATASET = SeededList(range(9))


def get_indices(sampler):
    return [index for index, _ in islice(sampler, len(sampler))]


def test_default_order_is_that_of_a_shuffling_default_sampler():
    expected = list(DefaultSampler(DATASET, shuffle=True, seed=3))
    assert get_indices(SeededSampler(DATASET, seed=3)) == expected != DATASET


def test_seeds_differ_between_items_and_epochs():
    sampler = SeededSampler(DATASET, seed=0)
    seeds = [seed for _, seed in sampler]
    sampler.set_epoch(1)
    seeds.extend(seed for _, seed in sampler)
    assert len(set(seeds)) == 18


def test_skip_resumes_the_same_indices_and_seeds():
    inner_cfg = dict(type="InfiniteSampler")
    expected = list(islice(SeededSampler(DATASET, inner_cfg, seed=0), 11, 20))
    sampler = SeededSampler(DATASET, inner_cfg, seed=0)
    sampler.skip(11)
    assert list(islice(sampler, 9)) == expected


@pytest.mark.parametrize("batch_size, length", [(1, 9), (3, 9), (4, 10), (5, 9)])
def test_last_batch_of_one_item_is_padded(batch_size, length):
    sampler = SeededSampler(DATASET, seed=0)
    sampler.set_batch_size(batch_size)
    pairs = list(sampler)
    assert len(pairs) == len(sampler) == length
    assert pairs == list(SeededSampler(DATASET, batch_size=batch_size, seed=0))


@pytest.mark.parametrize(
    "override, expected_class, is_shuffled",
    [
        (dict(shuffle=False), DefaultSampler, False),
        (dict(type="InfiniteSampler"), InfiniteSampler, True),
        (dict(type="DefaultSampler", shuffle=False), DefaultSampler, False),
        (dict(sampler=dict(type="InfiniteSampler")), InfiniteSampler, True),
        (dict(sampler=dict(type="InfiniteSampler"), shuffle=False), InfiniteSampler, False),
        (dict(sampler=dict(type="InfiniteSampler", shuffle=False)), InfiniteSampler, False),
    ],
)
def test_child_config_overrides_merge(override, expected_class, is_shuffled):
    cfg = Config(dict(sampler=dict(type="SeededSampler", shuffle=True)))
    cfg.merge_from_dict(dict(sampler=override))
    sampler = DATA_SAMPLERS.build(cfg.sampler, default_args=dict(dataset=DATASET, seed=0))
    index_sampler = getattr(sampler, "sampler", sampler)
    assert type(index_sampler) is expected_class
    assert index_sampler.shuffle is is_shuffled


def test_dataset_without_seed_support_gets_plain_indices_and_a_warning(monkeypatch):
    messages = []
    monkeypatch.setattr(seeded_sampler, "print_log", lambda text, **_: messages.append(text))
    assert list(SeededSampler(list(range(3)), seed=0, shuffle=False)) == [0, 1, 2]
    [message] = messages
    assert "SeededDataset" in message
