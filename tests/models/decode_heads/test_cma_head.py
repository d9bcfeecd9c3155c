import numpy as np
import pytest
import torch
from helpers import build_random_model, generate_frames

from mmseg_polyp import PolypInferencer
from mmseg_polyp.errors import ConfigError
from mmseg_polyp.models import CMAHead

HEAD_VARIANTS = [
    {},
    dict(scale_fusion="concat"),
    dict(temporal=False),
    dict(multi_scale=False),
    dict(causal=False),
    dict(num_references=1),
    dict(fine_tokens=True),
]


def compute_stream_logits(model):
    stream = PolypInferencer(model, device="cpu").stream()
    return torch.cat([stream(frame).logits for frame in generate_frames(3, (96, 96))])


@pytest.mark.parametrize("head_options", HEAD_VARIANTS, ids=str)
def test_streaming_equals_clip_inference_with_one_backbone_pass_per_frame(head_options):
    model = build_random_model(model=dict(decode_head=head_options))
    frames = generate_frames(12, (96, 96))
    inferencer = PolypInferencer(model, device="cpu")
    network = inferencer.network
    backbone_batch_sizes = []
    network.segmentor.backbone.register_forward_hook(
        lambda module, inputs, outputs: backbone_batch_sizes.append(len(inputs[0]))
    )
    stream = inferencer.stream()
    results = [stream(frame) for frame in frames]
    assert backbone_batch_sizes == [1] * len(frames)
    for frame_index, result in enumerate(results):
        indices = [*result.references, *range(max(frame_index - 3, 0), frame_index + 1)]
        clip = torch.tensor(np.stack([frames[index] for index in indices])).permute(0, 3, 1, 2)
        feature_maps = model.segmentor.extract_feat((clip - network.mean) / network.std)
        logits = network.head.forward_clips(feature_maps, len(indices), len(result.references))[-1]
        expected = network.head.upsample_logits(logits[-1:], (96, 96))
        torch.testing.assert_close(result.logits, expected, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(
    "head_options, perturbed_index, expected_indices",
    [
        ({}, 0, [0, 2, 3, 4, 5]),
        ({}, 4, [4, 5]),
        (dict(scale_fusion="concat"), 4, [4, 5]),
        (dict(causal=False), 4, [2, 3, 4, 5]),
        (dict(temporal=False), 0, [0]),
    ],
)
def test_perturbation_affects_only_attending_frames(
    head_options, perturbed_index, expected_indices
):
    segmentor = build_random_model(model=dict(decode_head=head_options)).segmentor
    clips = torch.randn(6, 3, 64, 64).repeat(2, 1, 1, 1)
    clips[perturbed_index] += torch.randn(3, 64, 64)
    feature_maps = segmentor.extract_feat(clips)
    logits = segmentor.decode_head.forward_clips(feature_maps, clip_length=6, num_references=2)[0]
    differences = (logits[:6] - logits[6:]).abs().amax((1, 2, 3))
    assert [index for index in range(6) if differences[index] > 1e-5] == expected_indices


def test_feedback_is_initially_identity_and_then_affects_later_frames():
    baseline = build_random_model()
    model = build_random_model(model=dict(decode_head=dict(feedback=True)))
    model.segmentor.load_state_dict(baseline.segmentor.state_dict(), strict=False)
    baseline_logits = compute_stream_logits(baseline)
    torch.testing.assert_close(compute_stream_logits(model), baseline_logits)
    for parameter in model.segmentor.decode_head.feedback.parameters():
        parameter.fill_(1)
    differences = (compute_stream_logits(model) - baseline_logits).abs().amax((1, 2, 3))
    assert (differences > 1e-3).tolist() == [False, True, True]


@pytest.mark.parametrize(
    "name, value", [("num_references", 3), ("num_neighbours", 1), ("scale_fusion", "sum")]
)
def test_invalid_arguments_are_rejected(name, value):
    with pytest.raises(ConfigError, match=f"{name} must be .*, got {value!r}"):
        CMAHead([8, 8, 8], **{name: value})
