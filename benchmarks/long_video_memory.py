"""Print the peak memory of predict while it processes one hour of 1080p video. Linux only."""

import argparse
import math
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
from benchmark_utils import CLI_COMMAND, FRAME_RATE, write_video
from synthetic_screen import compose_screen, iter_validation_images

REPORT_MINUTES = (1, 5, 15, 30, 45, 60)
FRAMES_PER_MINUTE = 60 * FRAME_RATE
# Keeps the process running while its last measurement is read.
EXTRA_FRAME_COUNT = 1000
POLL_INTERVAL_SECONDS = 2


def loop_video(input_path: Path, output_path: Path, min_frame_count: int) -> None:
    """Repeat the packets of a video, without re-encoding, up to at least ``min_frame_count``."""
    with av.open(str(input_path)) as source, av.open(str(output_path), "w") as target:
        input_stream = source.streams.video[0]
        output_stream = target.add_stream_from_template(input_stream)
        for loop_index in range(math.ceil(min_frame_count / input_stream.frames)):
            timestamp_offset = loop_index * input_stream.duration
            source.seek(0)
            for packet in source.demux():
                if packet.size:
                    packet.pts += timestamp_offset
                    packet.dts += timestamp_offset
                    packet.stream = output_stream
                    target.mux(packet)


def wait_for_rows(csv_path: Path, row_count: int, process: subprocess.Popen) -> None:
    """Wait until ``process`` has written ``row_count`` rows to ``csv_path``."""
    while not csv_path.exists() or csv_path.read_bytes().count(b"\n") < row_count:
        if process.poll() is not None:
            raise SystemExit(
                f"predict exited with status {process.returncode} before frame {row_count}"
            )
        time.sleep(POLL_INTERVAL_SECONDS)


def read_peak_megabytes(pid: int) -> float:
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kilobytes) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("polypgen_root", type=Path, help="the PolypGen directory")
    polypgen_root = parser.parse_args().polypgen_root
    with tempfile.TemporaryDirectory() as directory:
        short_video_path = Path(directory, "short.mp4")
        long_video_path = Path(directory, "long.mp4")
        output_directory = Path(directory, "out")
        thumbnail = next(iter_validation_images(polypgen_root))
        images = iter_validation_images(polypgen_root)
        write_video(short_video_path, (compose_screen(image, thumbnail) for image in images))
        frame_count = max(REPORT_MINUTES) * FRAMES_PER_MINUTE + EXTRA_FRAME_COUNT
        loop_video(short_video_path, long_video_path, frame_count)
        command = [*CLI_COMMAND, "predict", "polyp-realtime", long_video_path]
        process = subprocess.Popen([*command, "--out", output_directory, "--no-masks"])
        for minutes in REPORT_MINUTES:
            wait_for_rows(output_directory / "frames.csv", minutes * FRAMES_PER_MINUTE, process)
            print(f"\n{minutes} minutes: {read_peak_megabytes(process.pid):.0f} MB", flush=True)
        sys.exit(process.wait())


if __name__ == "__main__":
    main()
