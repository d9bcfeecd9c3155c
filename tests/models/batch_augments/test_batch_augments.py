import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmengine.registry import DefaultScope
from mmseg.structures import SegDataSample

from mmseg_polyp.models.batch_augments import BatchAugmentSequence
from mmseg_polyp.utils.labels import IGNORE_INDEX, WEAK_POSITIVE_INDEX

WARP = dict(type="BatchRandomWarp", degrees=180, scale=(0.6, 1.5), shift=0.2, flip_prob=0.5, fill=0)
AUGMENTS = [
    dict(WARP, quarter_turns=True, reflect_prob=0.5),
    dict(type="BatchRandomPaste", prob=1),
    dict(type="BatchRandomCornerBox", prob=1),
    dict(type="BatchRandomColor", prob=1),
    dict(type="BatchRandomBlur", prob=0.5, sharpen_prob=0.5, noise_prob=0),
]
each_augment = pytest.mark.parametrize("config", AUGMENTS, ids=lambda config: config["type"])
seeds = st.integers(0, 2**31)


def apply_augment(config, images, labels, seed=0, clip_lengths=None):
    with DefaultScope.overwrite_default_scope("mmseg"):
        augments = BatchAugmentSequence([config])
    clip_lengths = clip_lengths or [1] * len(images)
    samples = [SegDataSample(metainfo=dict(clip_length=length)) for length in clip_lengths]
    torch.manual_seed(seed)
    return augments(images, labels, samples)


def create_batch(count=4, size=(96, 128)):
    """Return images whose red channel is 1 exactly on a square polyp, and their labels."""
    labels = torch.zeros(count, 1, *size, dtype=torch.uint8)
    labels[..., 30:50, 40:60] = 1
    images = torch.full((count, 3, *size), 0.25)
    images[:, :1] = labels
    return images, labels


@each_augment
@given(seed=seeds)
def test_output_keeps_shape_dtype_and_range(config, seed):
    images, labels = create_batch(size=(56, 64))
    actual_images, actual_labels = apply_augment(config, images, labels, seed)
    assert (actual_images.shape, actual_images.dtype) == (images.shape, images.dtype)
    assert (actual_labels.shape, actual_labels.dtype) == (labels.shape, labels.dtype)
    assert 0 <= actual_images.min() <= actual_images.max() <= 1 + 1e-6


@each_augment
def test_frames_of_a_clip_share_their_parameters(config):
    images, labels = apply_augment(config, *create_batch(7), clip_lengths=[1, *[3] * 6])
    for start in (1, 4):
        assert torch.equal(labels[start], labels[start + 2])
        torch.testing.assert_close(images[start], images[start + 2])


def test_clips_get_different_geometry():
    _, labels = apply_augment(WARP, *create_batch(), clip_lengths=[2] * 4)
    assert not torch.equal(labels[0], labels[2])


@each_augment
@pytest.mark.parametrize("label", [WEAK_POSITIVE_INDEX, IGNORE_INDEX])
def test_frame_without_mask_gets_no_labels(config, label):
    images, labels = create_batch()
    labels[1] = label
    assert apply_augment(config, images, labels)[1][1].unique().tolist() == [label]


@given(seed=seeds)
def test_warp_moves_labels_with_the_image(seed):
    images, labels = apply_augment(AUGMENTS[0], *create_batch(), seed)
    assert (images[:, :1][labels == 1] > 0.2).all()
    assert (images[:, :1][labels == 0] < 0.8).all()


def test_rotation_does_not_shear_a_non_square_image():
    config = dict(type="BatchRandomWarp", prob=0, quarter_turns=True, fill=0)
    _, labels = apply_augment(config, *create_batch(16))
    assert labels.any(2).sum(2).unique().tolist() == [20]
    assert len(labels.unique(dim=0)) == 4


def test_warp_ignores_the_area_outside_the_image_by_default():
    images, labels = apply_augment(dict(type="BatchRandomWarp", scale=(0.5, 0.5)), *create_batch())
    assert (labels == IGNORE_INDEX).float().mean() == 0.75
    assert torch.equal(labels == IGNORE_INDEX, images[:, 1:2] == 0)


def test_paste_copies_the_polyp_with_its_labels():
    images, labels = create_batch(2)
    expected_labels = labels[0].clone()
    labels[1] = 0
    images[:, :1] = 0.5 + 0.5 * labels
    config = dict(type="BatchRandomPaste", prob=1, decoy_prob=0)
    images, labels = apply_augment(config, images, labels)
    assert torch.equal(labels[1], expected_labels)
    assert images[1, :1][labels[1] == 1].min() > 0.8


def test_corner_box_never_covers_a_polyp():
    images, labels = create_batch(32)
    actual_images, _ = apply_augment(AUGMENTS[2], images, labels)
    is_changed = (actual_images != images).any(1, keepdim=True)
    assert is_changed.any()
    assert not is_changed[labels == 1].any()


def test_grayscale_has_equal_channels():
    config = dict(type="BatchRandomColor", prob=0, grayscale_prob=1, tint_prob=0)
    images, labels = create_batch()
    expected = images.mean(1, keepdim=True).expand_as(images)
    torch.testing.assert_close(apply_augment(config, images, labels)[0], expected)


@pytest.mark.parametrize(
    "config",
    [
        dict(type="BatchRandomWarp", prob=0, degrees=90, shift=0.3),
        dict(type="BatchRandomPaste", prob=0),
        dict(type="BatchRandomCornerBox", prob=0),
        dict(type="BatchRandomColor", prob=0, grayscale_prob=0, tint_prob=0),
        dict(type="BatchRandomBlur", prob=0, sharpen_prob=0, noise_prob=0),
    ],
    ids=lambda config: config["type"],
)
def test_zero_probability_is_the_identity(config):
    images, labels = create_batch()
    actual_images, actual_labels = apply_augment(config, images, labels)
    torch.testing.assert_close(actual_images, images, atol=1e-4, rtol=0)
    assert torch.equal(actual_labels, labels)
