"""mmseg's own models, schedules and datasets, through our commands."""

import io
import json
from contextlib import redirect_stderr
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import mmseg
import numpy as np
import pytest
import torch
from helpers import (
    generate_sample,
    load_test_config,
    read_curve,
    run_command,
    run_documented_onnx_loop,
    run_failing_command,
    save_image,
    write_labeled_images,
)
from mmengine import Config
from mmengine.dataset import Compose
from mmseg.registry import MODELS

from mmseg_polyp import PolypInferencer
from mmseg_polyp.checkpoint.allowlist import require_allowlisted
from mmseg_polyp.checkpoint.config_utils import get_head_configs
from mmseg_polyp.checkpoint.metadata import ModelMetadata
from mmseg_polyp.evaluation.results import read_results
from mmseg_polyp.fileio.masks import read_probability_map


class ModelVariant(NamedTuple):
    """One of mmseg's base models, the overrides that make it small, and its test transforms."""

    base_name: str
    overrides: dict
    transforms: list[dict]


class TrainedVariant(NamedTuple):
    config_path: Path
    work_dir: Path
    stderr: str


KEEP_RATIO_RESIZE = dict(type="Resize", scale=(160, 64), keep_ratio=True)
SQUARE_RESIZE = dict(type="Resize", scale=(64, 64), keep_ratio=False)
SMALL_RESNET = dict(depth=18, stem_channels=8, base_channels=8)
SMALL_SEGFORMER = dict(
    backbone=dict(embed_dims=4, num_layers=[1] * 4),
    decode_head=dict(in_channels=[4, 8, 20, 32], channels=8),
)
SMALL_PSPNET = dict(
    backbone=SMALL_RESNET,
    decode_head=dict(in_channels=64, channels=8),
    auxiliary_head=dict(in_channels=32, channels=8),
)
SMALL_UPERNET = SMALL_PSPNET | dict(decode_head=dict(in_channels=[8, 16, 32, 64], channels=8))
VARIANTS = {
    "segformer": ModelVariant("segformer_mit-b0", SMALL_SEGFORMER, [KEEP_RATIO_RESIZE]),
    "upernet": ModelVariant(
        "upernet_r50",
        SMALL_UPERNET | dict(data_preprocessor=dict(test_cfg=dict(size_divisor=48))),
        [KEEP_RATIO_RESIZE],
    ),
    "pspnet": ModelVariant("pspnet_r50-d8", SMALL_PSPNET, [dict(type="CLAHE"), SQUARE_RESIZE]),
    "ocrnet": ModelVariant(
        "ocrnet_r50-d8",
        {
            "backbone": SMALL_RESNET,
            "decode_head.0": dict(in_channels=32, channels=8),
            "decode_head.1": dict(in_channels=64, channels=8, ocr_channels=8),
        },
        [KEEP_RATIO_RESIZE, dict(type="Pad", size_divisor=32)],
    ),
    "bisenet": ModelVariant("bisenetv2", {}, [SQUARE_RESIZE]),
    "sliding_window_unet": ModelVariant(
        "fcn_unet_s5-d16",
        dict(
            backbone=dict(base_channels=4),
            decode_head=dict(in_channels=4, channels=4),
            auxiliary_head=dict(in_channels=8, channels=4),
            test_cfg=dict(crop_size=(32, 32), stride=(24, 24)),
        ),
        [],
    ),
    "segmenter": ModelVariant(
        "segmenter_vit-b16_mask",
        dict(
            backbone=dict(img_size=(64, 64), embed_dims=12, num_layers=1, num_heads=1),
            decode_head=dict(in_channels=12, channels=12, embed_dims=12, num_heads=1, num_layers=1),
            test_cfg=dict(crop_size=(64, 64), stride=(48, 48)),
        ),
        [KEEP_RATIO_RESIZE],
    ),
    "fast_scnn": ModelVariant("fast_scnn", {}, [dict(type="SmoothResize", size=(96, 64))]),
    "segformer_with_pld_head": ModelVariant(
        "segformer_mit-b0", SMALL_SEGFORMER | {"decode_head.type": "PLDHead"}, [SQUARE_RESIZE]
    ),
    "pspnet_with_pld_head": ModelVariant(
        "pspnet_r50-d8", SMALL_PSPNET | {"decode_head.type": "PLDHead"}, [SQUARE_RESIZE]
    ),
    "upernet_with_cma_head": ModelVariant(
        "upernet_r50", SMALL_UPERNET | {"decode_head.type": "CMAHead"}, [KEEP_RATIO_RESIZE]
    ),
}


def write_mmseg_config(variant, num_classes=2, **options):
    """Write a config of mmseg's model, schedule, runtime and transforms, and return its path."""
    base_names = f"models/{variant.base_name}", "schedules/schedule_20k", "default_runtime"
    bases = [f"mmseg::_base_/{name}.py" for name in base_names]
    Path("bases.py").write_text(f"_base_ = {[*bases, 'mmseg_polyp::_base_/datasets/pranet.py']}")
    cfg = load_test_config("bases.py")
    for component, override in variant.overrides.items():
        if isinstance(override, dict):
            cfg.merge_from_dict({f"model.{component}.{k}": v for k, v in override.items()})
        else:
            cfg.merge_from_dict({f"model.{component}": override})
    cfg.model.pretrained = None
    cfg.model.data_preprocessor.size = (64, 64)
    for head in get_head_configs(cfg.model) + get_head_configs(cfg.model, "auxiliary_head"):
        head.num_classes = num_classes
    load_image, load_mask = dict(type="LoadImageFromFile"), dict(type="LoadAnnotations")
    pack = dict(type="PackSegInputs")
    train_pipeline = [load_image, load_mask, SQUARE_RESIZE, pack]
    cfg.train_dataloader.update(batch_size=2, num_workers=0, dataset=dict(pipeline=train_pipeline))
    cfg.test_dataloader.dataset.pipeline = [load_image, *variant.transforms, load_mask, pack]
    cfg.merge_from_dict({"train_cfg.max_iters": 3, **options})
    cfg.dump("config.py")
    return Path("config.py")


@pytest.fixture(scope="module")
def data_root(tmp_path_factory):
    """Five training images, two validation images, and two test images of different widths."""
    root = tmp_path_factory.mktemp("data")
    for split, seeds in dict(train=range(5), val=[5, 6], test=[7]).items():
        write_labeled_images(root / split / "images", root / split / "masks", seeds)
    for directory, pixels in zip(("images", "masks"), generate_sample(8), strict=True):
        wide_pixels = cv2.resize(pixels, (83, 48), interpolation=cv2.INTER_NEAREST)
        save_image(root / "test" / directory / "wide.png", wide_pixels)
    return root


@pytest.fixture(scope="module")
def train_variant(data_root, tmp_path_factory):
    """A function that trains each of ``VARIANTS`` once, on first use."""

    @cache
    def train_once(name):
        directory = tmp_path_factory.mktemp(name)
        with pytest.MonkeyPatch.context() as patch, redirect_stderr(io.StringIO()) as stderr:
            patch.chdir(directory)
            config_path = write_mmseg_config(VARIANTS[name])
            assert run_command("train", config_path, "--data-root", data_root) == 0
        return TrainedVariant(directory / config_path, directory / "run", stderr.getvalue())

    return train_once


@pytest.fixture(scope="module", params=VARIANTS)
def variant_name(request):
    """Module scope groups the tests of each variant."""
    return request.param


def test_train_warns_only_about_an_unexportable_pipeline(variant_name, train_variant):
    stderr = train_variant(variant_name).stderr
    if variant_name == "pspnet":
        assert "export will refuse" in stderr
        assert "CLAHE" in stderr
    else:
        assert "refuse" not in stderr


def test_train_logs_val_loss(variant_name, train_variant):
    [val_loss] = read_curve(train_variant(variant_name).work_dir, "val_loss").values()
    assert 0 < val_loss < float("inf")


def test_predict_matches_the_test_output(variant_name, train_variant, data_root):
    config_path, work_dir, _ = train_variant(variant_name)
    assert run_command("test", config_path, work_dir, "--data-root", data_root, "--out", "out") == 0
    options = "--out", "predicted", "--precision", "float32", "--probabilities", "--stills"
    assert run_command("predict", work_dir, data_root / "test/images", *options) == 0
    inferencer = PolypInferencer(work_dir)
    for frame in read_results(Path("out"))["test"].frames:
        expected_map = read_probability_map(Path(frame.prediction_path)).astype(int)
        predicted_map = read_probability_map(Path(f"predicted/probabilities/{frame.stem}.png"))
        assert np.abs(predicted_map - expected_map).max() <= 1
        expected_mask = read_probability_map(Path(f"out/masks/test/{frame.stem}.png")) > 0
        assert (inferencer(frame.image_path).mask != expected_mask).mean() < 0.002


def test_inferencer_preprocesses_like_the_runner(variant_name, train_variant, data_root):
    # After three iterations the output is nearly constant, which would hide a wrong input.
    config_path, work_dir, _ = train_variant(variant_name)
    cfg, image_path = load_test_config(config_path), str(data_root / "test/images/wide.png")
    transforms = [t for t in cfg.test_dataloader.dataset.pipeline if t.type != "LoadAnnotations"]
    packed = Compose(transforms)(dict(img_path=image_path))
    batch = dict(inputs=[packed["inputs"]], data_samples=[packed["data_samples"]])
    expected = MODELS.build(cfg.model.data_preprocessor)(batch)["inputs"]
    model_inputs = []

    def record_sliding_window_input(inputs, batch_img_metas):
        model_inputs.append(inputs)
        return inputs[:, :1]

    inferencer = PolypInferencer(work_dir)
    segmentor = inferencer.network.segmentor
    segmentor.inference = record_sliding_window_input
    segmentor.backbone.register_forward_pre_hook(lambda _, inputs: model_inputs.append(inputs[0]))
    inferencer(image_path)
    torch.testing.assert_close(model_inputs[-1].cpu(), expected)


@pytest.mark.parametrize(
    "name, accepted_frames",
    [("segformer", "frames of 64 x 48"), ("ocrnet", "frames of 64 x 48"), ("bisenet", "any size")],
)
def test_onnx_export_matches_the_inferencer(name, accepted_frames, train_variant, capsys):
    work_dir = train_variant(name).work_dir
    assert run_command("export", work_dir, "model.onnx") == 0
    assert accepted_frames in capsys.readouterr().out
    image, _ = generate_sample(7)
    [probability] = run_documented_onnx_loop([image])["probability"]
    assert np.abs(probability - PolypInferencer(work_dir)(image).probability).mean() < 2e-3


def test_mmseg_base_models_are_allowlisted():
    paths = sorted((Path(mmseg.__file__).parent / ".mim/configs/_base_/models").glob("*.py"))
    rejected_names = []
    for path in paths:
        try:
            require_allowlisted(ModelMetadata.from_config(Config.fromfile(path)).model)
        except ValueError:
            rejected_names.append(path.stem)
    assert len(paths) >= 50
    # The first opens a vocabulary file, and the second imports a diffusion library.
    assert rejected_names == ["san_vit-b16", "vpd_sd"]


@pytest.mark.parametrize("head", ["PLDHead", "CMAHead"])
def test_our_heads_learn_three_classes_on_an_mmseg_dataset(head, capsys):
    for seed in range(8):
        image, mask = generate_sample(seed)
        image, labels = image.copy(), mask // 255
        is_third_class = (np.arange(64) < 16) & (mask == 0)
        image[is_third_class], labels[is_third_class] = (0, 0, 255), 2
        save_image(f"data/images/{seed}.png", image)
        save_image(f"data/labels/{seed}.png", labels)
    dataset_options = dict(
        type="BaseSegDataset",
        data_root="data",
        img_suffix=".png",
        data_prefix=dict(img_path="images", seg_map_path="labels"),
        metainfo=dict(classes=("a", "b", "c")),
    )
    options = {
        "test_evaluator": dict(type="IoUMetric"),
        "train_cfg.max_iters": 150,
        "optim_wrapper.optimizer": dict(_delete_=True, type="AdamW", lr=0.01),
    }
    for stage in ("train", "test"):
        options |= {f"{stage}_dataloader.dataset.{k}": v for k, v in dataset_options.items()}
    variant = ModelVariant(
        "upernet_r50", SMALL_UPERNET | {"decode_head.type": head}, [SQUARE_RESIZE]
    )
    config_path = write_mmseg_config(variant, num_classes=3, **options)
    assert run_command("train", config_path) == 0
    expected_note = "predict and export will refuse this model: this model has 3 classes"
    assert expected_note in capsys.readouterr().err
    assert run_command("test", config_path, "run", "--json", "scores.json") == 0
    # With one logit, the third class could never be predicted.
    assert json.loads(Path("scores.json").read_text())["mAcc"] > 70
    error = run_failing_command(capsys, "predict", "run", "data/images", "--out", "predicted")
    assert "3 classes" in error


@pytest.mark.parametrize("out_channels", [1, 2])
def test_cascade_applies_the_threshold_of_its_last_head(out_channels, data_root):
    loss = dict(type="CrossEntropyLoss", use_sigmoid=out_channels == 1)
    options = {"model.decode_head.1.threshold": 0.001, "model.test_cfg": None}
    for index in (0, 1):
        options[f"model.decode_head.{index}.out_channels"] = out_channels
        options[f"model.decode_head.{index}.loss_decode"] = loss
    config_path = write_mmseg_config(VARIANTS["ocrnet"], **options)
    assert run_command("train", config_path, "--data-root", data_root) == 0
    assert run_command("test", config_path, "run", "--data-root", data_root, "--out", "out") == 0
    assert read_results(Path("out"))["test"].scores["recall"] == 1
    assert PolypInferencer("run")(generate_sample(0)[0]).mask.all()


def test_batch_norm_trains_with_a_last_batch_of_one(data_root):
    train_cfg = dict(_delete_=True, type="EpochBasedTrainLoop", max_epochs=1)
    variant = VARIANTS["pspnet"]._replace(transforms=[SQUARE_RESIZE])
    config_path = write_mmseg_config(variant, train_cfg=train_cfg)
    assert run_command("train", config_path, "--data-root", data_root) == 0


@pytest.mark.parametrize(
    "backbone_config",
    [
        dict(
            type="STDCNet",
            stdc_type="STDCNet1",
            in_channels=3,
            channels=(8, 16, 32, 64, 128),
            bottleneck_type="cat",
            norm_cfg=dict(type="BN"),
            act_cfg=dict(type="ReLU"),
        ),
        dict(type="MobileNetV2", widen_factor=0.25),
        dict(type="MobileNetV3"),
    ],
    ids=lambda backbone_config: backbone_config["type"],
)
def test_init_weights_preserves_backbone_weights(backbone_config):
    state_dict = MODELS.build(backbone_config).state_dict()
    expected = {key: torch.rand_like(t.float()).to(t) for key, t in state_dict.items()}
    torch.save(expected, "backbone.pth")
    init_cfg = dict(type="BackboneWeights", checkpoint="backbone.pth")
    backbone = MODELS.build(backbone_config | dict(init_cfg=init_cfg))
    backbone.init_weights()
    torch.testing.assert_close(dict(backbone.state_dict()), expected)
