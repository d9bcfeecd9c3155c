"""Print the peak memory of one stream while it processes 100,000 small frames."""

import argparse
import resource
from pathlib import Path

from mmseg_polyp import PolypInferencer
from mmseg_polyp.inference.benchmark import generate_sample_frames

REPORT_FRAME_COUNTS = (1_000, 10_000, 100_000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--backend", default="openvino")
    args = parser.parse_args()
    stream = PolypInferencer(args.model, backend=args.backend).stream()
    frames = generate_sample_frames((64, 64), 30)
    for frame_count in range(1, max(REPORT_FRAME_COUNTS) + 1):
        references = stream(frames[frame_count % len(frames)]).references
        if frame_count in REPORT_FRAME_COUNTS:
            peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            row = f"{frame_count:,} frames: {peak_megabytes:.0f} MB, references {references}"
            print(row, flush=True)


if __name__ == "__main__":
    main()
