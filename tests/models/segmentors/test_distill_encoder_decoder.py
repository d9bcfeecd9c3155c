import pytest
import torch
from helpers import build_random_model, load_test_config
from mmengine.registry import DefaultScope
from mmengine.structures import PixelData
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample

from mmseg_polyp.errors import ConfigError
from mmseg_polyp.models.losses.distillation import compute_feature_loss
from mmseg_polyp.models.segmentors.distill_encoder_decoder import Teacher
from mmseg_polyp.utils.labels import IGNORE_INDEX, WEAK_POSITIVE_INDEX

INPUTS = torch.randn(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))


def build_student(config_name="demo_pld", **options):
    model_config = dict(load_test_config(config_name).model, type="DistillEncoderDecoder")
    torch.manual_seed(0)
    with DefaultScope.overwrite_default_scope("mmseg"):
        return MODELS.build(model_config | options).eval()


def compute_losses(model, label):
    samples = [
        SegDataSample(gt_sem_seg=PixelData(data=torch.full((1, 64, 64), label))) for _ in INPUTS
    ]
    return model.loss(INPUTS, samples)


def compute_bias_gradient(student, loss):
    return torch.autograd.grad(loss, student.decode_head.conv_seg.bias)[0].item()


@pytest.fixture(scope="module")
def confident_teacher():
    """A teacher that predicts a polyp in every pixel, at another input size."""
    segmentor = build_random_model("demo_pld").segmentor
    segmentor.decode_head.conv_seg.bias.fill_(50)
    return Teacher(segmentor, (96, 96))


@pytest.mark.parametrize("config_name", ["demo_pld", "demo_cma"])
def test_head_losses_equal_those_of_encoder_decoder(config_name):
    expected = compute_losses(build_student(config_name, type="EncoderDecoder"), 1)
    actual = compute_losses(build_student(config_name), 1)
    assert actual.pop("distill.loss_presence") == 0
    torch.testing.assert_close(actual, expected)


def test_weak_label_raises_the_peak_logit_and_adds_no_mask_loss():
    student = build_student()
    losses = compute_losses(student, WEAK_POSITIVE_INDEX)
    assert compute_bias_gradient(student, losses.pop("distill.loss_presence")) < 0
    assert sum(losses.values()) == 0


def test_unlabeled_frame_has_no_loss_without_a_teacher():
    assert sum(compute_losses(build_student(), IGNORE_INDEX).values()) == 0


@pytest.mark.parametrize("term", ["logits", "mask", "peak"])
@pytest.mark.parametrize(("label", "expected_sign"), [(IGNORE_INDEX, -1), (0, 1)])
def test_student_follows_the_teacher_unless_the_frame_is_polyp_free(
    confident_teacher, term, label, expected_sign
):
    student = build_student(teacher="unused.pth")
    student.teacher = confident_teacher
    loss = compute_losses(student, label)[f"distill.loss_{term}"]
    assert compute_bias_gradient(student, loss) * expected_sign > 0


def test_teacher_is_not_in_the_state_dict(confident_teacher):
    student = build_student(teacher="unused.pth")
    student.teacher = confident_teacher
    assert student.state_dict().keys() == build_student(type="EncoderDecoder").state_dict().keys()


def test_teacher_that_was_not_loaded_is_an_error():
    with pytest.raises(ConfigError, match="DistillHook"):
        compute_losses(build_student(teacher="unused.pth"), 1)


def test_unknown_loss_weight_is_rejected():
    with pytest.raises(ConfigError, match="loss_weights takes the keys"):
        build_student(loss_weights=dict(logit=1))


def test_feature_loss_is_invariant_to_channel_order_and_scale():
    features, unrelated = torch.randn(2, 4, 6, 8, 8, generator=torch.Generator().manual_seed(0))
    assert compute_feature_loss(features, 3 * features.flip(1)).abs() < 1e-5
    assert compute_feature_loss(features, unrelated) > 0.9
