"""mmseg's split lists: text files with one image per line."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from mmseg_polyp.errors import DatasetError
from mmseg_polyp.fileio.text_files import read_text

from .records import FrameRecord


def select_listed_frames(frames: Sequence[FrameRecord], list_path: Path) -> list[FrameRecord]:
    """Return the frames that ``list_path`` names, in the order of ``frames``.

    Each line is a stem or the trailing part of an image path, and must match exactly one frame.
    """
    indices_by_name = defaultdict(list)
    for index, frame in enumerate(frames):
        indices_by_name[frame.name.rpartition("/")[2]].append(index)
    selected_indices = set()
    for line_number, line in enumerate(read_text(list_path, DatasetError).splitlines(), 1):
        entry = line.strip().replace("\\", "/").removeprefix("./")
        if not entry:
            continue
        path_pattern = re.compile(rf".*/{re.escape(entry)}(\.\w+)?")
        candidates = {*indices_by_name[Path(entry).name], *indices_by_name[Path(entry).stem]}
        matching_indices = [
            index
            for index in candidates
            if path_pattern.fullmatch(Path(frames[index].image_path).as_posix())
        ]
        if len(matching_indices) != 1:
            match_count = len(matching_indices) or "no"
            raise DatasetError(
                f"{list_path}, line {line_number}: {match_count} images match {entry}"
            )
        selected_indices.add(matching_indices[0])
    if not selected_indices:
        raise DatasetError(f"{list_path} lists no images")
    return [frames[index] for index in sorted(selected_indices)]
