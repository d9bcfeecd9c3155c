"""Prediction inputs: list any path as clips, whose named frames are decoded with prefetching."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmseg_polyp.errors import PolypError
from mmseg_polyp.fileio.dicom import DICOM_SUFFIXES, is_dicom, read_dicom_header, read_dicom_image
from mmseg_polyp.fileio.directories import IGNORED_SUFFIXES, IMAGE_SUFFIXES
from mmseg_polyp.fileio.images import count_pages, read_image
from mmseg_polyp.fileio.live_video import LiveSource, is_live_source
from mmseg_polyp.fileio.video_reader import (
    FULL_TIME_RANGE,
    VIDEO_SUFFIXES,
    FrameTiming,
    TimeRange,
    VideoFrame,
    count_frames,
    read_video,
)
from mmseg_polyp.utils.concurrency import map_in_threads

from .directory_tree import MAX_DEPTH, DirectoryNode
from .layouts.clip_classifier import ClipClassifier
from .layouts.name_patterns import IMAGE_DIRECTORY_PATTERN, MASK_DIRECTORY_PATTERN
from .layouts.sun_seg import get_frame_sort_key

MAX_REPORTED_ERRORS = 5
# A directory with both files is the output of an earlier prediction.
PREDICTION_TABLE_NAMES = ("frames.csv", "polyps.csv")


class UnreadableInputError(PolypError):
    """Raised after all readable frames were yielded. ``args`` has one message per failure."""

    def __str__(self) -> str:
        message = "; ".join(self.args[:MAX_REPORTED_ERRORS])
        if len(self.args) > MAX_REPORTED_ERRORS:
            message += f"; and {len(self.args) - MAX_REPORTED_ERRORS} more"
        return message


class _FileType(Enum):
    IMAGE = auto()
    VIDEO = auto()
    OTHER = auto()


class SourceFrame(NamedTuple):
    """One decoded frame.

    Attributes:
        name: Unique within the source.
        image: (H, W, 3) uint8 RGB.
        frame_index: The index within the clip, counting the frames that are skipped.
        timestamp: In seconds. None for an image file.
        timing: The exact timing of a video frame. None for an image file.
    """

    name: str
    image: np.ndarray
    frame_index: int
    timestamp: float | None = None
    timing: FrameTiming | None = None


class ImagePage(NamedTuple):
    """An image file, or one page of a multi-page image file."""

    name: str
    path: Path
    page_index: int = 0


@dataclass
class Clip:
    """A video file, a live source, the images of one directory, or the pages of one image file.

    Attributes:
        name: The path of the clip relative to its source.
        video_path: The file, if the clip is a video file.
        images: The images in temporal order, if the clip consists of images.
        live_source: The stream, if the clip is a live source.
        is_stills: Whether ``images`` are independent, rather than frames of one video.
        time_range: The frames to read.
    """

    name: str
    video_path: Path | None = None
    images: Sequence[ImagePage] = ()
    live_source: LiveSource | None = None
    is_stills: bool = False
    time_range: TimeRange = FULL_TIME_RANGE

    def count_frames(self) -> int:
        """Return the frame count. For a video file, this is the count that its header states."""
        if self.video_path:
            return count_frames(self.video_path, self.time_range)
        return len(self.images[:: self.time_range.every])

    def iter_frames(self) -> Iterator[SourceFrame]:
        """Yield the frames in temporal order.

        Raises:
            UnreadableInputError: After the last readable frame, if any frame was unreadable.
        """
        prefix = f"{self.name}/" if self.name else ""
        errors = []
        try:
            for image, frame_index, timing in self._iter_video_frames():
                name = f"{prefix}{frame_index:06}"
                yield SourceFrame(name, image, frame_index, float(timing.timestamp), timing)
        except PolypError as error:
            errors.append(str(error))
        stride = self.time_range.every
        results = map_in_threads(_try_read_image, self.images[::stride])
        for frame_index, result in zip(range(0, len(self.images), stride), results, strict=True):
            if isinstance(result, str):
                errors.append(result)
            else:
                yield SourceFrame(prefix + self.images[frame_index].name, result, frame_index)
        if errors:
            raise UnreadableInputError(*errors)

    def _iter_video_frames(self) -> Iterator[VideoFrame]:
        if self.live_source:
            yield from self.live_source.iter_frames(self.time_range)
        elif self.video_path:
            decoder = read_video(self.video_path, self.time_range)
            # One thread prefetches, since the decoder is sequential.
            for frame in map_in_threads(lambda _: next(decoder, None), count(), thread_count=1):
                if frame is None:
                    return
                yield frame


class Source(NamedTuple):
    """The clips of a prediction input, and the paths under it that are not part of any clip."""

    clips: list[Clip]
    skipped_paths: list[Path]

    def count_frames(self) -> int:
        """Estimate the frame count. An unreadable video raises only if it is the only clip."""
        frame_count = 0
        for clip in self.clips:
            try:
                frame_count += clip.count_frames()
            except PolypError:
                if len(self.clips) == 1:
                    raise
        return frame_count

    def format_skipped_paths(self) -> str:
        """Return a warning that lists ``skipped_paths``."""
        paths = ", ".join(map(str, self.skipped_paths))
        return (
            "skipped masks, earlier results, link cycles, unsupported files, and directories "
            f"that are unreadable or more than {MAX_DEPTH} levels deep: {paths}"
        )


def find_source(
    source: str | os.PathLike, stills: bool | None = None, time_range: TimeRange = FULL_TIME_RANGE
) -> Source:
    """List the clips of a prediction input.

    Args:
        source: An image, a video, a live source, or a directory tree of images and videos.
        stills: Whether the images of a directory are independent. If None, each directory is
            classified by its name and its images.
        time_range: The frames to read. Only videos support ``start`` and ``end``.
    """
    path = Path(source)
    result = Source(clips=[], skipped_paths=[])
    if is_live_source(path):
        result.clips.append(Clip("", live_source=LiveSource(path)))
    elif not path.exists():
        raise PolypError(f"{path} does not exist")
    elif path.is_dir():
        _collect_clips(DirectoryNode(path.resolve()), path, "", result)
    elif _classify_file(path) is _FileType.IMAGE:
        images = _list_pages(path) or [ImagePage(_get_stem(path), path)]
        result.clips.append(Clip("", images=images))
    else:
        result.clips.append(Clip("", video_path=path))
    if not result.clips:
        message = f"{path} contains no images and no videos"
        if result.skipped_paths:
            message += f", only files such as {result.skipped_paths[0].name}"
        raise PolypError(message)
    for clip in result.clips:
        if clip.images and (time_range.start or time_range.end):
            raise PolypError(
                f"start and end apply only to videos, but {clip.images[0].path} is an image"
            )
        clip.time_range = time_range
        clip.is_stills = _resolve_is_stills(clip, stills)
    return result


def _resolve_is_stills(clip: Clip, stills: bool | None) -> bool:
    if len(clip.images) == 1:
        return True
    if stills is not None:
        return stills
    is_single_file = not clip.images or clip.images[-1].page_index > 0
    if is_single_file:
        return False
    return not ClipClassifier().is_input_clip([image.path for image in clip.images])


def _collect_clips(node: DirectoryNode, directory: Path, name: str, source: Source) -> None:
    """Append the clips and the skipped paths under ``node`` to ``source``.

    Args:
        node: The directory to list.
        directory: The same directory as the user spelled it, for paths in results and messages.
        name: The path of the directory relative to the source.
        source: The result.
    """
    file_paths = [directory / file_name for file_name in node.file_names]
    file_paths.sort(key=lambda path: (get_frame_sort_key(_get_stem(path)), path.suffix))
    file_types = {path: _classify_file(path) for path in file_paths}
    video_paths = [path for path in file_paths if file_types[path] is _FileType.VIDEO]
    image_paths = [path for path in file_paths if file_types[path] is _FileType.IMAGE]
    pages_by_path = {path: _list_pages(path) for path in image_paths}

    single_page_paths = [path for path in image_paths if not pages_by_path[path]]
    if single_page_paths:
        image_names = _create_unique_names(single_page_paths)
        images = list(map(ImagePage, image_names, single_page_paths, strict=True))
        source.clips.append(Clip(name, images=images))
    clip_paths = video_paths + [path for path in image_paths if pages_by_path[path]]
    for path, stem in zip(clip_paths, _create_unique_names(clip_paths, node.children), strict=True):
        clip_name = f"{name}/{stem}".lstrip("/")
        if path in pages_by_path:
            source.clips.append(Clip(clip_name, images=pages_by_path[path]))
        else:
            source.clips.append(Clip(clip_name, video_path=path))
    other_paths = set(file_paths).difference(video_paths, image_paths)
    source.skipped_paths.extend(
        sorted(path for path in other_paths if not path.name.endswith(IGNORED_SUFFIXES))
    )
    source.skipped_paths.extend(directory / link for link in sorted(node.cyclic_link_names))

    has_image_directory = any(map(IMAGE_DIRECTORY_PATTERN.fullmatch, node.children))
    for child_name, child in node.children.items():
        child_path = directory / child_name
        is_mask_directory = has_image_directory and MASK_DIRECTORY_PATTERN.fullmatch(child_name)
        if is_mask_directory or not _is_listable(child) or _is_prediction_output(child_path):
            source.skipped_paths.append(child_path)
        else:
            _collect_clips(child, child_path, f"{name}/{child_name}".lstrip("/"), source)


def _classify_file(path: Path) -> _FileType:
    """Classify ``path`` by its suffix or, if it is a DICOM file, by its header."""
    suffix = path.suffix.lower()
    if suffix in IMAGE_SUFFIXES:
        return _FileType.IMAGE
    if not _is_dicom_input(path):
        return _FileType.VIDEO if suffix in VIDEO_SUFFIXES else _FileType.OTHER
    try:
        header = read_dicom_header(path)
    except PolypError:
        # Clip.iter_frames reports the unreadable file.
        return _FileType.IMAGE
    if header.is_video:
        return _FileType.VIDEO
    return _FileType.IMAGE if header.frame_count else _FileType.OTHER


def _is_dicom_input(path: Path) -> bool:
    suffix = path.suffix.lower()
    return suffix not in IMAGE_SUFFIXES and (suffix in DICOM_SUFFIXES or is_dicom(path))


def _get_stem(path: Path) -> str:
    """Return the stem of ``path``, or the full name of a DICOM file that is named by its UID."""
    is_uid = (
        path.suffix[1:].isdecimal()
        and path.stem.rpartition(".")[2].isdecimal()
        and "." in path.stem
    )
    return path.name if is_uid else path.stem


def _is_listable(node: DirectoryNode) -> bool:
    return node.depth <= MAX_DEPTH and os.access(node.path, os.R_OK | os.X_OK)


def _is_prediction_output(directory: Path) -> bool:
    return all((directory / name).is_file() for name in PREDICTION_TABLE_NAMES)


def _list_pages(path: Path) -> list[ImagePage]:
    """Return the pages of a multi-page image file, and an empty list for any other file."""
    try:
        page_count = (
            read_dicom_header(path).frame_count if _is_dicom_input(path) else count_pages(path)
        )
    except PolypError:
        # Clip.iter_frames reports the unreadable file.
        return []
    if page_count <= 1:
        return []
    return [ImagePage(f"{index:06}", path, index) for index in range(page_count)]


def _try_read_image(image: ImagePage) -> np.ndarray | str:
    """Return the decoded image, or an error message."""
    try:
        if _is_dicom_input(image.path):
            return read_dicom_image(image.path, image.page_index)
        return read_image(image.path, image.page_index)
    except PolypError as error:
        return str(error)


def _create_unique_names(paths: Sequence[Path], reserved_names: Iterable[str] = ()) -> list[str]:
    """Return each path's stem, or its file name if the stem collides with another stem or name."""
    name_counts = Counter(_get_stem(path).casefold() for path in paths)
    name_counts.update(path.name.casefold() for path in paths)
    name_counts.update(name.casefold() for name in reserved_names)
    return [
        _get_stem(path) if name_counts[_get_stem(path).casefold()] == 1 else path.name
        for path in paths
    ]
