"""Helpers that tests in several directories share."""

import csv
import json
import re
import subprocess
import sys
from contextlib import contextmanager
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from mmseg_polyp import apis
from mmseg_polyp.checkpoint.loading import read_checkpoint
from mmseg_polyp.checkpoint.model_file import ModelFile
from mmseg_polyp.cli import main
from mmseg_polyp.datasets.synthetic.camera import simulate_clip
from mmseg_polyp.datasets.synthetic.generation import generate_scene
from mmseg_polyp.engine import LossGuardHook
from mmseg_polyp.evaluation.results import flatten_scores

REPOSITORY = Path(__file__).parents[1]
CONFORMANCE = REPOSITORY / "tests" / "conformance"
OPENMMLAB = ("mmengine", "mmcv", "mmseg", "mmpretrain")


def run_command(*args):
    """Run a CLI command in this process, and return its exit status."""
    return main([str(arg) for arg in args])


def find_heavy_imports(*args):
    """Run a command in a subprocess, and return the torch and OpenMMLab packages it imported."""
    command = [sys.executable, "-X", "importtime", "-m", "mmseg_polyp", *args]
    import_log = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    imported_modules = {line.rpartition("|")[2].strip() for line in import_log.splitlines()}
    assert "argparse" in imported_modules
    return imported_modules & {"torch", *OPENMMLAB}


def run_failing_command(capsys, *args):
    """Run a command that must exit with status 1 and a one-line error, and return that line."""
    capsys.readouterr()
    assert run_command(*args) == 1
    error_lines = [
        line
        for line in capsys.readouterr().err.splitlines()
        if line and not re.search("frames/s|s/ frames", line) and not line.startswith("note: ")
    ]
    assert len(error_lines) == 1, error_lines
    assert error_lines[0].startswith("error: ")
    return error_lines[0]


def load_test_config(name, data=None, work_dir="run", **options):
    """Load a config that logs only errors. ``data`` is the data root, ``options`` are overrides."""
    return apis.load_config(name, dict(log_level="ERROR", work_dir=str(work_dir), **options), data)


def train_briefly(name, data, work_dir, epochs, **options):
    """Train the config ``name`` for ``epochs``, and return ``work_dir``."""
    cfg = load_test_config(name, data, work_dir, train_cfg=dict(max_epochs=epochs), **options)
    apis.train_model(cfg)
    return Path(work_dir)


def compute_test_scores(name, data, run, **options):
    """Test the checkpoint or work_dir ``run``, and return ``{"<subset>/<metric>": score}``."""
    return flatten_scores(apis.test_model(load_test_config(name, data, **options), run).subsets)


def is_close(first, second, tolerance=2e-4):
    return first == pytest.approx(second, abs=tolerance, nan_ok=True)


def write_derived_config(source, path="derived.py", base="demo_pld"):
    """Write a config that inherits from a bundled one and adds ``source``, and return ``path``."""
    Path(path).write_text(f"_base_ = 'mmseg_polyp::{base}'\n{source}\n")
    return path


def build_random_model(name="demo_cma", **options):
    """Build an untrained model with calibrated batch norms, so its output depends on its input."""
    torch.manual_seed(0)
    model = ModelFile.from_config(load_test_config(name, **options))
    for _ in range(30):
        model.segmentor.train()(torch.randn(2, 3, 64, 64))
    model.segmentor.eval()
    return model


def generate_frames(count, size=(120, 100), seed=0):
    """Generate the RGB frames of a synthetic clip."""
    image, mask = generate_scene(np.random.default_rng(seed), size)
    clip = simulate_clip(image, mask, seed, range(count), 0.3)
    return [frame[..., ::-1].copy() for frame, _ in clip]


def compose_screen(image, capture=None, at=(200, 10), size=(400, 225), colour=(16, 16, 16)):
    """Compose a screen: a patient panel, ``image`` at (x, y), and a thumbnail of ``capture``."""
    (width, height), (image_x, image_y) = size, at
    screen = np.full((height, width, 3), colour, np.uint8)
    panel_x = 4 if image_x > 60 else image_x + image.shape[1] + 8
    text_color = (0, 0, 0) if min(colour) > 127 else (255, 255, 255)
    for line_index, text in enumerate(("NAME", "ID 07")):
        origin = (panel_x, 20 + 16 * line_index)
        cv2.putText(screen, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.4, text_color)
    if capture is not None:
        screen[-60:-10, panel_x : panel_x + 50] = cv2.resize(capture, (50, 50))
    screen[image_y : image_y + image.shape[0], image_x : image_x + image.shape[1]] = image
    return screen


def generate_tissue(size=(190, 200), seed=0):
    """Generate a bright, tissue-colored RGB image without a border."""
    noise = np.random.default_rng(seed).uniform(0.5, 1, (12, 12, 1)) * (230, 130, 110)
    return cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC).clip(0, 255).astype(np.uint8)


def read_csv_rows(out="out", name="frames.csv"):
    with Path(out, name).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def save_image(path, pixels, **options):
    """Save an array or a PIL image, creating the parent directories, and return the path."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(path, **options)
    return path


@cache
def generate_sample(seed):
    """Generate an independent 64 x 48 RGB image for each seed, and its mask of 0 and 255."""
    image, mask = generate_scene(np.random.default_rng(seed), (64, 48))
    return image[..., ::-1].copy(), mask * np.uint8(255)


def write_labeled_images(images, masks, numbers, names=("{}.png", "{}.png"), playing=False):
    """Write an image and a mask for each of ``numbers``, to the directories ``images``, ``masks``.

    The samples are independent or, if ``playing``, consecutive frames of one moving scene.
    """
    for number in numbers:
        if playing:
            shift = 2 * (number - numbers[0])
            sample = [np.roll(array, shift, axis=1) for array in generate_sample(numbers[0])]
        else:
            sample = generate_sample(number)
        for directory, name, pixels in zip((images, masks), names, sample, strict=True):
            save_image(Path(directory, name.format(number)), pixels)


def write_small_dataset(data_root, train_count=17):
    """Write ``train_count`` training samples and 4 test samples, and return ``data_root``."""
    for split, seeds in dict(train=range(train_count), test=range(20, 24)).items():
        write_labeled_images(
            Path(data_root, split, "images"), Path(data_root, split, "masks"), seeds
        )
    return data_root


def write_video(path, frames, times=None, codec="libx264", rotation=0, mirrored=False, **options):
    """Encode RGB frames at 25 fps, or at the timestamps ``times`` in milliseconds."""
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, 25)
        encoder = stream.codec_context
        encoder.height, encoder.width = frames[0].shape[:2]
        encoder.pix_fmt = "yuv444p" if encoder.width % 2 else "yuv420p"
        if times:
            stream.codec_context.time_base = Fraction(1, 1000)
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        for index, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            if times:
                frame.pts, frame.time_base = times[index], Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return Path(path)


ONNX_LOOP_PROLOGUE = """
import sys, numpy
for name in ("torch", "mmengine", "mmcv", "mmseg", "mmseg_polyp"):
    sys.modules[name] = None
frames, frame_outputs = list(numpy.load("frames.npz").values()), []
"""
ONNX_LOOP_EPILOGUE = """
    frame_outputs.append(outputs)
stacked = {name: [step[name] for step in frame_outputs] for name in frame_outputs[0]}
numpy.savez("outputs.npz", **stacked)
"""


def run_documented_onnx_loop(frames):
    """Run the loop of docs/model-files.md on model.onnx, with torch and OpenMMLab blocked."""
    pytest.importorskip("onnxruntime")
    blocks = re.findall(
        r"```python\n(.*?)```", (REPOSITORY / "docs/model-files.md").read_text(), re.S
    )
    [loop] = [block for block in blocks if "onnxruntime" in block]
    np.savez("frames.npz", *frames)
    subprocess.run(
        [sys.executable, "-c", ONNX_LOOP_PROLOGUE + loop + ONNX_LOOP_EPILOGUE], check=True
    )
    return np.load("outputs.npz")


@contextmanager
def interrupt_training(iteration):
    """Raise ``KeyboardInterrupt`` after the optimizer step of the zero-based ``iteration``."""

    def raise_at_iteration(hook, runner, **kwargs):
        if runner.iter == iteration:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(LossGuardHook, "after_train_iter", raise_at_iteration)
        yield


def assert_equal_weights(first_path, second_path, key="state_dict"):
    """Assert that two checkpoints, or the last ones of two runs, hold bit-equal tensors."""
    first, second = read_checkpoint(first_path), read_checkpoint(second_path)
    torch.testing.assert_close(first[key], second[key], atol=0, rtol=0)


def read_curve(work_dir, name):
    """Return the values of the curve ``name`` in a run's ``curves.jsonl``, by iteration."""
    records = map(json.loads, Path(work_dir, "curves.jsonl").read_text().strip().splitlines())
    return {iteration: values[name] for iteration, values in records if name in values}
