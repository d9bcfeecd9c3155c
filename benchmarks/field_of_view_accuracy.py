"""Measure the field of view: its effect on Dice, the tissue that overlays lose, and what they leak.

dice: Dice on test images alone, and on a screen with a patient panel and a thumbnail.
loss: the frames whose overlay lacks a labeled polyp pixel.
text: the synthetic identifiers over test images that are covered.
"""

import argparse
from collections import Counter
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
from synthetic_screen import VIEW_BOX, VIEW_SIZE, compose_screen, draw_identifier

from mmseg_polyp import PolypInferencer
from mmseg_polyp.data_index.indexing import index_dataset
from mmseg_polyp.data_index.records import FrameRecord, group_by_subset
from mmseg_polyp.field_of_view import FieldOfViewDetector, detect_fields_of_view, redact_image
from mmseg_polyp.fileio.images import read_image
from mmseg_polyp.fileio.masks import read_mask

COLOR_MATRICES = {
    "original": np.eye(3),
    "gray": np.array([[0.299, 0.587, 0.114]] * 3),
    "green": np.diag([0.3, 1, 0.3]),
}
# Labels often extend onto the black border of the view. A darker pixel is not counted as tissue.
MIN_TISSUE_LEVEL = 32


def compute_dice(pred_mask: np.ndarray, gt_mask: np.ndarray) -> float:
    return 2 * (pred_mask & gt_mask).sum() / (pred_mask.sum() + gt_mask.sum())


def evaluate_subset(
    frames: list[FrameRecord], inferencer: PolypInferencer, full_view_inferencer: PolypInferencer
) -> np.ndarray:
    """Return the mean Dice on the cropped view, on the screen, and on the screen as one view."""
    scores = []
    # The thumbnail of each screen is the previous image.
    thumbnail = read_image(Path(frames[-1].image_path))
    for frame in frames:
        image = read_image(Path(frame.image_path))
        screen = compose_screen(image, thumbnail)
        thumbnail = image
        gt_mask = np.zeros(screen.shape[:2], bool)
        gt_mask[VIEW_BOX.slices] = cv2.resize(read_mask(frame.mask_path) * 255, VIEW_SIZE) > 127
        if not gt_mask.any():
            continue
        scores.append(
            [
                compute_dice(inferencer(screen[VIEW_BOX.slices]).mask, gt_mask[VIEW_BOX.slices]),
                compute_dice(inferencer(screen).mask, gt_mask),
                compute_dice(full_view_inferencer(screen).mask, gt_mask),
            ]
        )
    return np.mean(scores, axis=0)


def print_dice(frames: list[FrameRecord], model: str) -> None:
    inferencer = PolypInferencer(model)
    full_view_inferencer = PolypInferencer(model, view="full")
    for (_, subset_name), stills in group_by_subset(f for f in frames if not f.clip).items():
        cropped_dice, screen_dice, full_view_dice = evaluate_subset(
            stills, inferencer, full_view_inferencer
        )
        print(
            f"{subset_name:20} alone {cropped_dice:.4f}, on a screen {screen_dice:.4f}, "
            f"with --view full {full_view_dice:.4f}"
        )


def list_losses(
    frame: FrameRecord, image: np.ndarray, detector: FieldOfViewDetector
) -> dict[str, bool]:
    """Return whether each kind of loss affects the overlay of one frame."""
    views = [detector(image)] if frame.clip else detect_fields_of_view(image)
    losses = {"frames": True, "classified as empty": all(view.is_empty for view in views)}
    gt_mask = read_mask(frame.mask_path) > 0 if frame.mask_path else np.zeros(0, bool)
    if gt_mask.shape != image.shape[:2] or not gt_mask.any():
        return losses
    overlay = np.maximum.reduce([view.paste(view.extract_tissue(image)) for view in views])
    expected, actual = image[gt_mask], overlay[gt_mask]
    is_changed = (expected != actual).any(1)
    is_black = is_changed & ~actual.any(1)
    return losses | {
        "frames with a labeled polyp": True,
        "  any polyp pixel changed": is_changed.any(),
        "  any blacked out": is_black.any(),
        "  any blacked out that is not dark": (expected[is_black] > MIN_TISSUE_LEVEL).any(),
        "  any covered as text": (is_changed & ~is_black).any(),
        "  over 10% of the polyp changed": is_changed.mean() > 0.1,
    }


def print_losses(frames: list[FrameRecord], color: str) -> None:
    counts: dict[str, Counter] = {}
    for _, clip_frames in groupby(frames, key=lambda frame: (frame.subset, frame.clip)):
        detector = FieldOfViewDetector(track_text=True)
        for frame in clip_frames:
            image = cv2.transform(read_image(Path(frame.image_path)), COLOR_MATRICES[color])
            for name, is_lost in list_losses(frame, image, detector).items():
                counts.setdefault(name, Counter())[frame.split or "none"] += int(is_lost)
    for name, split_counts in counts.items():
        print(f"{name:36} {split_counts.total():6}  {dict(split_counts)}")


def print_text_coverage(frames: list[FrameRecord]) -> None:
    rng = np.random.default_rng(1)
    fractions = []
    for frame in frames:
        image, box = draw_identifier(read_image(Path(frame.image_path)), rng)
        is_changed = (redact_image(image) != image).any(2) | ~image.any(2)
        fractions.append(is_changed[box.slices].mean())
    counts, _ = np.histogram(fractions, [0, 0.1, 0.9, 1])
    print(
        f"of {len(frames)} identifiers: {counts[2]} covered, {counts[1]} in part, {counts[0]} not"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data_root", type=Path)
    parser.add_argument("--measure", choices=("dice", "loss", "text"), default="dice")
    parser.add_argument("--model", default="polyp-realtime")
    parser.add_argument("--split", default="test", help="train, val, test or all")
    parser.add_argument("--color", choices=COLOR_MATRICES, default="original", help="for loss")
    args = parser.parse_args()
    frames = [f for f in index_dataset(args.data_root).frames if args.split in (f.split, "all")]
    if args.measure == "dice":
        print_dice(frames, args.model)
    elif args.measure == "loss":
        print_losses(frames, args.color)
    else:
        print_text_coverage(frames)


if __name__ == "__main__":
    main()
