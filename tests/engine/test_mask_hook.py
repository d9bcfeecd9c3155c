from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import (
    compose_screen,
    compute_test_scores,
    generate_frames,
    generate_tissue,
    is_close,
    load_test_config,
    save_image,
)
from mmseg.structures import SegDataSample

from mmseg_polyp import PolypInferencer, apis
from mmseg_polyp.checkpoint.model_file import ModelFile
from mmseg_polyp.datasets import LoadResizedPair
from mmseg_polyp.engine import MaskHook
from mmseg_polyp.errors import ConfigError
from mmseg_polyp.fileio.masks import read_probability_map


@pytest.fixture(scope="module", params=["pld", "cma"])
def tracked_model(request, tmp_path_factory, clip_data_root):
    """A trained model, and a copy with a track rule that suppresses about half of the frames."""
    work_dir = request.getfixturevalue(f"{request.param}_work_dir")
    untracked_inferencer = PolypInferencer(work_dir, device="cpu")
    frame_paths = sorted(clip_data_root.glob("TestHardDataset/Seen/Frame/*/*"))
    peaks = [untracked_inferencer(path).probability.max() for path in frame_paths]
    start_threshold = min(float(np.median(peaks)), 0.9999)
    model_file = ModelFile.load(work_dir)
    model_file.metadata.model["test_cfg"]["tracks"] = dict(
        start=start_threshold, keep=start_threshold - 0.01, memory=0.4
    )
    path = tmp_path_factory.mktemp("tracked") / "tracked.pth"
    model_file.save(path)
    return SimpleNamespace(
        config_name=f"demo_{request.param}",
        path=path,
        inferencer=PolypInferencer(path, device="cpu"),
        untracked_path=work_dir,
        untracked_inferencer=untracked_inferencer,
    )


@pytest.fixture(scope="module")
def screen_manifest(tmp_path_factory):
    """A manifest of full-screen images: a clip of five frames, and one still."""
    directory = tmp_path_factory.mktemp("screens")
    lines = ["image,mask,clip"]
    for index, image in enumerate(generate_frames(6, (190, 200))):
        if index == 3:
            # Darken the left half, so that the field of view is known only from earlier frames.
            image = (image * np.linspace(-1, 1, 190).clip(0)[:, None]).astype(np.uint8)
        screen = compose_screen(image, generate_tissue(), colour=(0, 0, 0))
        save_image(directory / f"{index}.png", screen)
        clip_name = "c" if index < 5 else ""
        lines.append(f"{index}.png,mask.png,{clip_name}")
    mask = np.pad(np.full((200, 190), 255, np.uint8), ((10, 15), (200, 10)))
    save_image(directory / "mask.png", mask)
    manifest_path = directory / "set.csv"
    manifest_path.write_text("\n".join(lines))
    return manifest_path


def test_tracking_in_test_matches_stream(tracked_model, clip_data_root):
    cfg = load_test_config(tracked_model.config_name, clip_data_root)
    subsets = apis.test_model(cfg, tracked_model.path, Path("out")).subsets
    changed_frame_count = 0
    for subset in subsets.values():
        stream = tracked_model.inferencer.stream()
        untracked_stream = tracked_model.untracked_inferencer.stream()
        for frame in subset.frames:
            prediction = stream(frame.image_path)
            saved_map = read_probability_map(Path(frame.prediction_path)).astype(int)
            assert np.abs(prediction.probability_map - saved_map).max() <= 1
            if (prediction.mask != untracked_stream(frame.image_path).mask).sum() > 20:
                changed_frame_count += 1
    assert changed_frame_count > 5


def test_tracking_does_not_change_scores_of_stills(tracked_model, image_data_root):
    config_name = tracked_model.config_name
    assert is_close(
        compute_test_scores(config_name, image_data_root, tracked_model.path),
        compute_test_scores(config_name, image_data_root, tracked_model.untracked_path),
    )


def test_tracking_does_not_change_logits_of_stills(tracked_model, clip_data_root):
    path = min(clip_data_root.glob("TestHardDataset/Seen/Frame/*/*"))
    expected = tracked_model.untracked_inferencer(path).logits
    assert tracked_model.inferencer(path).logits.equal(expected)


def test_tracking_rejects_tta_on_videos_before_forward_pass(tracked_model):
    runner = SimpleNamespace(model=ModelFile.load(tracked_model.path).segmentor)
    data_sample = SegDataSample(metainfo=dict(video="clip", position=0, ori_shape=(8, 8)))
    image = torch.zeros(3, 8, 8, dtype=torch.uint8)
    data_batch = dict(inputs=[[image], [image]], data_samples=[[data_sample], [data_sample]])
    hook = MaskHook()
    hook.before_test_epoch(runner)
    with pytest.raises(ConfigError, match="test-time augmentation on videos"):
        hook.before_test_iter(runner, 0, data_batch)


@pytest.mark.parametrize("tta", [False, True])
def test_crop_to_view_in_test_matches_stream(pld_work_dir, screen_manifest, tta):
    cfg = load_test_config("demo_pld", screen_manifest)
    cfg.test_dataloader.dataset.pipeline.insert(1, dict(type="CropToView"))
    cfg.tta_pipeline.insert(1, dict(type="CropToView"))
    subsets = apis.test_model(cfg, pld_work_dir, Path("out"), tta=tta, use_config=True).subsets
    inferencer = PolypInferencer(pld_work_dir)
    for subset in subsets.values():
        stream = inferencer.stream()
        for frame in subset.frames:
            saved_map = read_probability_map(Path(frame.prediction_path))
            assert saved_map.any()
            assert not saved_map[:, :200].any()
            error = np.abs(saved_map - stream(frame.image_path).probability_map.astype(int))
            if tta:
                assert error.mean() < 5
            else:
                assert error.max() <= 1


def test_training_loader_crops_to_same_view(screen_manifest):
    directory = screen_manifest.parent
    results = dict(img_path=str(directory / "0.png"), seg_map_path=str(directory / "mask.png"))
    assert LoadResizedPair((64, 64), view=True)(results)["gt_seg_map"].all()
