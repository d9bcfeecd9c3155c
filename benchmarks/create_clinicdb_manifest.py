"""Write a manifest of CVC-ClinicDB as clips, with every fourth video in the test split."""

import argparse
from dataclasses import replace
from pathlib import Path

from mmseg_polyp.data_index.indexing import index_dataset
from mmseg_polyp.data_index.manifest import write_manifest
from mmseg_polyp.fileio.outputs import require_new_path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data_root", type=Path, help="CVC-ClinicDB, or PraNet's dataset, which includes it"
    )
    parser.add_argument("manifest_path", type=Path, help="the output file")
    args = parser.parse_args()
    require_new_path(args.manifest_path)
    frames = index_dataset(args.data_root).frames
    clinicdb_frames = [frame for frame in frames if frame.patient.startswith("ClinicDB/")]
    clip_frames = []
    for frame in sorted(clinicdb_frames, key=lambda frame: int(frame.name)):
        video_id = int(frame.patient.removeprefix("ClinicDB/video"))
        split = "test" if video_id % 4 == 0 else "train"
        clip_frames.append(replace(frame, split=split, subset=split, clip=f"sequence{video_id}"))
    write_manifest(args.manifest_path, clip_frames)


if __name__ == "__main__":
    main()
