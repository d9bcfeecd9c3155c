"""Fit and print the constants of ``tissue_classifier.py`` and ``text.py`` in ``field_of_view``.

For text, the positives are synthetic identifiers over train and val frames, and the negatives are
the other strokes in the center of those frames. For tissue, the positives are the train and val
frames, also in grayscale and tinted, and synthetic scenes. The negatives are random crops of the
sample photographs of scikit-image and OpenCV:

    pip install --no-deps --target photographs scikit-image
    apt-get download opencv-doc && dpkg-deb -x opencv-doc_*.deb photographs
    python benchmarks/field_of_view_fit.py data --photographs photographs
"""

import argparse
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from synthetic_screen import draw_identifier

from mmseg_polyp.data_index.indexing import index_dataset
from mmseg_polyp.data_index.records import FrameRecord
from mmseg_polyp.datasets.synthetic.generation import generate_scene
from mmseg_polyp.field_of_view import detect_field_of_view
from mmseg_polyp.field_of_view.grid import scale_box
from mmseg_polyp.field_of_view.text import extract_text_channel, find_text_candidates
from mmseg_polyp.field_of_view.tissue_classifier import compute_tissue_features
from mmseg_polyp.fileio.images import read_image

PHOTOGRAPH_NAMES = """
    astronaut.png brick.png camera.png chelsea.png coffee.png coins.png motorcycle_left.png page.png
    rocket.jpg text.png aloeL.jpg baboon.jpg basketball1.png blox.jpg board.jpg box_in_scene.png
    building.jpg butterfly.jpg chicky_512.png graf1.png home.jpg left.jpg left01.jpg left06.jpg
    leuvenA.jpg licenseplate_motion.jpg messi5.jpg right13.jpg rubberwhale1.png squirrel_cls.jpg
    sudoku.png
""".split()  # noqa: SIM905
# The center (x, y) and the radius of a region around a face, in pixels.
FACE_REGIONS = {
    "astronaut.png": (225, 115, 150),
    "camera.png": (215, 140, 130),
    "chelsea.png": (230, 170, 260),
    "left06.jpg": (170, 170, 170),
}
CROPS_PER_PHOTOGRAPH = 40
CROPS_PER_FACE = 160
SYNTHETIC_SCENE_COUNT = 200
# The fraction of the unmodified tissue frames that get a negative score.
FALSE_REJECTION_RATE = 0.001
SAMPLE_WEIGHTS = {"tissue": 1.0, "modified": 0.5, "photograph": 0.4, "text": 1.0, "other": 1.0}
NEGATIVE_GROUPS = ("photograph", "other")
TEXT_FRAME_STRIDE = 6
# The fraction of the strokes that are not text, but get a positive score.
FALSE_TEXT_RATE = 0.001
L2_PENALTY = 0.3

type Sample = tuple[str, dict[str, float]]
"""A key of ``SAMPLE_WEIGHTS``, and the features."""


def shift_colors(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Convert ``image`` to grayscale or apply a random tint, with equal probability."""
    if rng.random() < 0.5:
        return cv2.transform(image, np.array([[0.299, 0.587, 0.114]] * 3))
    gains = rng.uniform(0.3, 1, 3)
    return cv2.transform(image, np.diag(gains / gains.max()))


def sample_crop(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Crop a random square of ``image``, with random defocus, warm lighting and color shift."""
    size = int(min(image.shape[:2]) * rng.uniform(0.55, 1))
    top, left = rng.integers(np.subtract(image.shape[:2], size - 1))
    crop = image[top : top + size, left : left + size]
    if rng.random() < 0.4:
        crop = cv2.GaussianBlur(crop, (0, 0), size * rng.uniform(0.004, 0.01))
    if rng.random() < 0.4:
        crop = cv2.transform(crop, np.diag([1, rng.uniform(0.8, 1), rng.uniform(0.65, 0.9)]))
    return shift_colors(crop, rng) if rng.random() < 0.125 else crop


def iter_positives(
    frames: list[FrameRecord], rng: np.random.Generator
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the key in ``SAMPLE_WEIGHTS`` and the crop of each tissue sample."""
    for index, frame in enumerate(frames):
        if frame.clip and index % 4:
            continue
        image = read_image(Path(frame.image_path))
        crop = image[detect_field_of_view(image).tissue_box.slices]
        yield "tissue", crop
        if index % 3 == 0:
            yield "modified", shift_colors(crop, rng)
    for _ in range(SYNTHETIC_SCENE_COUNT):
        width = int(rng.choice([64, 128, 256]))
        yield "modified", generate_scene(rng, (width, width * 3 // 4))[0][..., ::-1].copy()


def iter_negatives(directory: Path, rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the key in ``SAMPLE_WEIGHTS`` and the crop of each photograph sample."""
    for name in PHOTOGRAPH_NAMES:
        photograph = read_image(min(directory.glob(f"**/data/{name}")))
        for _ in range(CROPS_PER_PHOTOGRAPH):
            yield "photograph", sample_crop(photograph, rng)
        if name not in FACE_REGIONS:
            continue
        x, y, max_radius = FACE_REGIONS[name]
        for radius in rng.integers(max_radius * 0.6, max_radius * 1.2, CROPS_PER_FACE):
            face = photograph[max(y - radius, 0) : y + radius, max(x - radius, 0) : x + radius]
            yield "photograph", sample_crop(face, rng)


def fit_weights(features: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Fit the (F,) weights of a logistic regression to (N, F) ``features`` and (N,) ``groups``."""
    scales = features.std(0)
    inputs = np.column_stack([(features - features.mean(0)) / scales, np.ones(len(features))])
    inputs[np.isin(groups, NEGATIVE_GROUPS)] *= -1
    sample_weights = np.array([SAMPLE_WEIGHTS[group] for group in groups])

    def compute_loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        margins = inputs @ weights
        loss = sample_weights @ np.logaddexp(0, -margins) + L2_PENALTY / 2 * weights @ weights
        return loss, L2_PENALTY * weights - (sample_weights * expit(-margins)) @ inputs

    return minimize(compute_loss_and_gradient, np.zeros(inputs.shape[1]), jac=True).x[:-1] / scales


def iter_text_samples(frames: list[FrameRecord], rng: np.random.Generator) -> Iterator[Sample]:
    """Yield the candidates that are synthetic text, and those that are far from real text."""
    for frame in frames[::TEXT_FRAME_STRIDE]:
        image, text_box = draw_identifier(read_image(Path(frame.image_path)), rng)
        channel = extract_text_channel(image)
        text_box = scale_box(text_box, image.shape, channel.shape)
        height, width = channel.shape
        for box, features in find_text_candidates(channel):
            if box.intersect(text_box).area > 0.7 * box.area and box.height > 0.5 * text_box.height:
                yield "text", features
            is_central = 0.33 < box.x / width < 0.85 and 0.15 < box.y / height < 0.8
            if is_central and not box.intersect(text_box.expand(4, 4)).area:
                yield "other", features


def print_classifier(samples: list[Sample], bias_group: str, negative_fraction: float) -> None:
    """Fit a classifier that gives ``negative_fraction`` of ``bias_group`` a negative score."""
    groups = np.array([group for group, _ in samples])
    features = np.array([list(values.values()) for _, values in samples])
    weights = fit_weights(features, groups).round(2)
    scores = features @ weights
    bias = round(-np.quantile(scores[groups == bias_group], negative_fraction), 2)
    print("WEIGHTS =", dict(zip(samples[0][1], weights.tolist(), strict=True)))
    print("BIAS =", bias)
    for group in np.unique(groups):
        is_negative = scores[groups == group] + bias <= 0
        print(f"# {group}: {is_negative.sum()} of {is_negative.size} have a negative score")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_root", type=Path)
    parser.add_argument("--photographs", type=Path, help="without it, only text.py is fitted")
    args = parser.parse_args()
    frames = [
        frame
        for frame in index_dataset(args.data_root).frames
        if frame.split in ("train", "val") and not frame.subset.startswith("as-published")
    ]
    print("# text.py")
    samples = list(iter_text_samples(frames, np.random.default_rng(0)))
    print_classifier(samples, "other", 1 - FALSE_TEXT_RATE)
    if args.photographs:
        print("# tissue_classifier.py")
        rng = np.random.default_rng(0)
        crops = chain(iter_negatives(args.photographs, rng), iter_positives(frames, rng))
        samples = [(group, compute_tissue_features(crop)) for group, crop in crops]
        print_classifier(samples, "tissue", FALSE_REJECTION_RATE)


if __name__ == "__main__":
    main()
