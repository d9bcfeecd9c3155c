import pickle
from itertools import chain

import numpy as np
import pytest
from helpers import build_random_model, generate_frames, save_image

from mmseg_polyp.datasets import SUNSEGDataset, flatten_clips
from mmseg_polyp.errors import ConfigError
from mmseg_polyp.models import PolypDiceLoss

LOADERS = [dict(type="LoadImageFromFile"), dict(type="LoadAnnotations")]
PACK = dict(type="PackSegInputs")
MASK_DEPENDENT_CROP = dict(type="RandomCrop", crop_size=(40, 40), cat_max_ratio=0.7)


def write_static_clip(masks):
    """Write a clip that repeats one image, with one frame for each of ``masks``."""
    [image] = generate_frames(1, (96, 96))
    for index, mask in enumerate(masks):
        save_image(f"Frame/a/{index}.png", image)
        save_image(f"GT/a/{index}.png", mask * 255)


def test_frames_of_a_clip_share_the_augmentation_of_stock_transforms(tmp_path, mask):
    write_static_clip([mask] * 8)
    transforms = [
        dict(type="PhotoMetricDistortion"),
        dict(type="RandomRotFlip"),
        dict(type="RandomColour"),
    ]
    dataset = SUNSEGDataset(data_root=tmp_path, pipeline=[*LOADERS, *transforms, PACK])
    dataset = pickle.loads(pickle.dumps(dataset))
    np.random.seed(0)
    batch = flatten_clips([dataset[4], dataset[4]])
    images = batch["inputs"]
    masks = [sample.gt_sem_seg.data for sample in batch["data_samples"]]
    assert [sample.stem for sample in batch["data_samples"]] == list("014567") * 2
    assert all(image.equal(images[0]) for image in images[:6])
    assert all(frame_mask.equal(masks[0]) for frame_mask in masks[:6])
    assert not images[0].equal(images[6])
    assert masks[0].eq(1).any()


@pytest.mark.parametrize(
    "transform",
    [
        MASK_DEPENDENT_CROP,
        dict(type="RandomApply", transforms=[MASK_DEPENDENT_CROP], prob=0.9),
        dict(type="PolypFreeCrop"),
    ],
    ids=lambda transform: transform["type"],
)
def test_mask_dependent_parameters_are_sampled_once_per_clip(tmp_path, mask, transform):
    write_static_clip([np.roll(mask, 16 * index, 0) for index in range(6)])
    pipeline = [*LOADERS, transform, dict(type="RandomFlip", prob=0.5), PACK]
    dataset = SUNSEGDataset(data_root=tmp_path, pipeline=pipeline)
    np.random.seed(0)
    clips = [[frame["inputs"] for frame in dataset[2]] for _ in range(8)]
    assert all(frame.equal(clip[0]) for clip in clips for frame in clip)
    assert len({clip[0].sum().item() for clip in clips}) > 4
    # The dataset must stay picklable for spawned worker processes.
    pickle.dumps(dataset)


def test_earlier_references_precede_the_target_frame(clip_data_root):
    dataset = SUNSEGDataset(data_root=clip_data_root, folder="TrainDataset", references="earlier")
    np.random.seed(0)
    clips = [[frame["position"] for frame in dataset[5]] for _ in range(60)]
    assert {position for clip in clips for position in clip[:2]} == set(range(8))
    assert all(clip[2:] == [5, 6, 7, 8] for clip in clips)


def test_clip_directories_and_negative_videos_are_loaded(tmp_path, mask, mask_image):
    save_image("clip1/images/1.png", mask_image)
    save_image("clip1/masks/1.png", mask)
    save_image("two/images/case_M_1_0U1_1_005_001-1_Negative_ayy_image0001.jpg", mask_image)
    dataset = SUNSEGDataset(data_root=tmp_path, pipeline=LOADERS, test_mode=True)
    actual = [
        (item["set"], item["clip"], item["gt_seg_map"].sum()) for item in (dataset[0], dataset[1])
    ]
    assert actual == [(tmp_path.name, "clip1", 1200), (tmp_path.name, "two", 0)]
    assert len(SUNSEGDataset(data_root=tmp_path, pipeline=LOADERS)[0]) == 6


def test_each_labeled_frame_ends_a_clip_and_stills_have_length_one(partly_labeled_manifest):
    dataset = SUNSEGDataset(data_root=partly_labeled_manifest)
    stems = ["".join(frame["stem"] for frame in dataset[index]) for index in range(len(dataset))]
    assert stems == ["010001", "013456", "8", "9"]


def test_unlabeled_frames_are_entirely_ignored_after_augmentation(partly_labeled_manifest):
    warp = dict(type="RandomWarp", scale=(0.5, 0.5), fill=0)
    dataset = SUNSEGDataset(data_root=partly_labeled_manifest, pipeline=[*LOADERS, warp, PACK])
    frames = chain(dataset[1], dataset[2], dataset[3])
    labels = [set(frame["data_samples"].gt_sem_seg.data.unique().tolist()) for frame in frames]
    assert labels == [{255}, {0, 1}, {255}, {255}, {255}, {0, 1}, {0}, {0, 1}]


def test_loss_of_a_mixed_batch_is_the_mean_over_labeled_frames(partly_labeled_manifest):
    dataset = SUNSEGDataset(data_root=partly_labeled_manifest, pipeline=[*LOADERS, PACK])
    model = build_random_model().segmentor
    model.decode_head.loss_decode = PolypDiceLoss()

    def compute_loss(*indices):
        batch = flatten_clips([dataset[index] for index in indices])
        batch = model.data_preprocessor(batch, training=True)
        return model.loss(batch["inputs"], batch["data_samples"])["decode.loss_dice"].item()

    expected = (2 * compute_loss(1) + compute_loss(2) + compute_loss(3)) / 4
    assert compute_loss(3, 1, 2) == pytest.approx(expected, rel=1e-5)


def test_cut_partitions_the_clips_by_case(tmp_path, mask, mask_image):
    for clip in (f"case{case}_{part}" for case in range(10) for part in (1, 2)):
        save_image(f"Frame/{clip}/1.png", mask_image)
        save_image(f"GT/{clip}/1.png", mask)

    def list_clips(**options):
        dataset = SUNSEGDataset(data_root=tmp_path, test_mode=True, **options)
        return [dataset[index]["clip"] for index in range(len(dataset))]

    splits = [list_clips(cut=cut) for cut in ((0, 0.8), (0.8, 0.9), (0.9, 1))]
    assert list(map(len, splits)) == [16, 2, 2]
    assert len(set(chain.from_iterable(splits))) == 20
    assert all(clip[:-1] + part in split for split in splits for clip in split for part in "12")
    assert list_clips(cut=(0, 0.8), cut_seed=1) != splits[0]


@pytest.mark.parametrize(
    "options, message",
    [(dict(indices=4), "does not support `indices`"), (dict(references="last"), "got 'last'")],
)
def test_invalid_arguments_are_rejected(options, message):
    with pytest.raises(ConfigError, match=message):
        SUNSEGDataset(**options)
