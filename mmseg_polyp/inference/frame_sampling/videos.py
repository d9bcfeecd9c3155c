"""List the videos to sample, each under a name that survives an annotation tool."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from mmseg_polyp.data_index.sources import Clip, Source, find_source
from mmseg_polyp.errors import PolypError
from mmseg_polyp.fileio.video_reader import FULL_TIME_RANGE, TimeRange


def find_videos(paths: Sequence[Path], time_range: TimeRange = FULL_TIME_RANGE) -> Source:
    """List the videos under ``paths`` as clips with unique names.

    Args:
        paths: Video files, directories of video files, or directories of one video's frames.
        time_range: The frames to consider in each video.
    """
    videos = Source(clips=[], skipped_paths=[])
    for path in paths:
        source = find_source(path, stills=False, time_range=time_range)
        if any(clip.live_source for clip in source.clips):
            raise PolypError(f"{path} is a live source: record it, and sample the file")
        videos.clips.extend(source.clips)
        videos.skipped_paths.extend(source.skipped_paths)
    locations = [_get_location(clip) for clip in videos.clips]
    for clip, name in zip(videos.clips, _create_unique_names(locations), strict=True):
        clip.name = name
    return videos


def _get_location(clip: Clip) -> Path:
    """Return the file of ``clip`` without its suffix, or the directory of its frames."""
    if clip.video_path:
        return clip.video_path.absolute().with_suffix("")
    path = clip.images[0].path.absolute()
    return path.with_suffix("") if path == clip.images[-1].path.absolute() else path.parent


def _create_unique_names(locations: Sequence[Path]) -> list[str]:
    """Name each location by as few of its last path components as distinguish it."""
    depths = [1] * len(locations)
    while True:
        # Label Studio rewrites other characters in the name of an uploaded file.
        names = [
            re.sub(r"[^\w-]", "_", "_".join(location.parts[-depth:]))
            for location, depth in zip(locations, depths, strict=True)
        ]
        name_counts = Counter(name.casefold() for name in names)
        if len(name_counts) == len(names):
            return names
        for index, name in enumerate(names):
            if name_counts[name.casefold()] == 1:
                continue
            if depths[index] >= len(locations[index].parts):
                raise PolypError(
                    f"two videos are named {locations[index]}: pass each once, or rename one"
                )
            depths[index] += 1
