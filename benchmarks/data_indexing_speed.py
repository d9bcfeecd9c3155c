"""Time ``data list`` on a directory tree of SUN's size: 160,000 frames, as empty files."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

from benchmark_utils import CLI_COMMAND

POSITIVE_CLIP_COUNT = 1000
POSITIVE_CLIP_LENGTH = 50
NEGATIVE_CLIP_COUNT = 13
NEGATIVE_CLIP_LENGTH = 8462
ANNOTATION_DIRECTORIES = ("GT", "Edge", "Scribble", "Polygon")
FILE_NAME_PREFIX = "case_M_20181001100941_0U62372100109341_1_005_001-1"


def create_empty_clip(directory: Path, clip_tag: str, frame_count: int, suffix: str) -> None:
    directory.mkdir(parents=True)
    for frame_index in range(frame_count):
        (directory / f"{FILE_NAME_PREFIX}_{clip_tag}_ayy_image{frame_index:04}{suffix}").touch()


def create_dataset_tree(data_root: Path) -> None:
    train_root = data_root / "TrainDataset"
    for clip_index in range(POSITIVE_CLIP_COUNT):
        clip = f"case{clip_index // 10}_{clip_index % 10}"
        create_empty_clip(train_root / "Frame" / clip, "a1", POSITIVE_CLIP_LENGTH, ".jpg")
        for name in ANNOTATION_DIRECTORIES:
            create_empty_clip(train_root / name / clip, "a1", POSITIVE_CLIP_LENGTH, ".png")
    for clip_index in range(NEGATIVE_CLIP_COUNT):
        clip = f"case{1000 + clip_index}"
        create_empty_clip(train_root / "Frame" / clip, "Negative", NEGATIVE_CLIP_LENGTH, ".jpg")


def benchmark_data_list(source: Path, manifest_path: Path) -> None:
    start_time = time.perf_counter()
    subprocess.run([*CLI_COMMAND, "data", "list", source, "--out", manifest_path], check=True)
    print(f"{source.name}: {time.perf_counter() - start_time:.1f} s\n")


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as directory:
        data_root, manifest_path = Path(directory, "SUN"), Path(directory, "manifest.csv")
        create_dataset_tree(data_root)
        benchmark_data_list(data_root, manifest_path)
        benchmark_data_list(manifest_path, Path(directory, "manifest_copy.csv"))


if __name__ == "__main__":
    main()
