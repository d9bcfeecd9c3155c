"""Write masks and a manifest for annotations in any supported format."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import cast

import numpy as np

from mmseg_polyp.errors import DatasetError
from mmseg_polyp.fileio.directories import list_images
from mmseg_polyp.fileio.images import (
    read_image,
    read_image_header,
    write_encoded_image,
    write_image,
)
from mmseg_polyp.fileio.masks import encode_label_mask
from mmseg_polyp.fileio.outputs import populate_directory_atomically
from mmseg_polyp.fileio.video_reader import VideoFrame, count_frames, read_video
from mmseg_polyp.utils.concurrency import map_in_threads, track_progress

from ..layouts.sun_seg import get_frame_sort_key
from ..manifest import MANIFEST_FILE_NAME, write_manifest
from ..records import (
    POLYP_FREE,
    UNLABELLED,
    DataIndex,
    FrameRecord,
    finalize_records,
    infer_patient,
)
from ..validation import EXIF_UPRIGHT, find_misalignment
from .annotations import AnnotatedImage, Annotations, ImageSize, ImportParameterError
from .formats import FORMAT_NAMES, read_annotations
from .frame_labels import FrameLabeler
from .item_paths import create_output_names, infer_item_metadata
from .labels import select_labels
from .video_frames import index_items_by_frame

MAX_REPORTED_FRAME_NUMBERS = 12


@dataclass
class AnnotationImporter:
    """Converts annotations to a dataset directory with masks and a manifest.

    Attributes:
        source: An annotation file, a directory or a zip archive. For a polyp-free video, it is
            ``video_path``, and ``empty_mask`` is ``POLYP_FREE``.
        output_directory: A new or empty directory.
        labels: The labels that count as polyp. Optional if there is only one.
        image_directory: The images, if they are not in the format's usual directory.
        video_path: A video file. The last number in each annotation's name is its frame number.
        first_frame: The number of the first frame of ``video_path``.
        empty_mask: The mask of a listed image with no polyp annotation: ``POLYP_FREE`` or
            ``UNLABELLED``. By default, an image is polyp-free only if the source states that.
        patients: ``"folders"`` if each top-level directory of images is one patient, and
            ``"unknown"`` if not. Required if the names of these directories do not state that.
        background_labels: The labels that are certainly not polyp.
        labelled_only: Write only the labelled frames of ``video_path``, as stills of one patient.

    Example:
        >>> importer = AnnotationImporter(Path("export.zip"), Path("my_data"), labels=["polyp"])
        >>> frames, warnings = importer.import_dataset()
    """

    source: Path
    output_directory: Path
    labels: Sequence[str] = ()
    image_directory: Path | None = None
    video_path: Path | None = None
    first_frame: int = 0
    empty_mask: str | None = None
    patients: str = ""
    background_labels: Sequence[str] = ()
    labelled_only: bool = False

    def import_dataset(self) -> DataIndex:
        """Populate ``output_directory`` atomically, and return the index of its manifest."""
        for path in (self.source, self.image_directory, self.video_path):
            if path and not path.exists():
                raise DatasetError(f"{path} does not exist")
        with (
            populate_directory_atomically(self.output_directory) as self._staging_directory,
            tempfile.TemporaryDirectory(dir=self._staging_directory, prefix=".") as directory_name,
        ):
            self._temporary_directory = Path(directory_name).resolve()
            annotations = self._read_annotations()
            selection = select_labels(annotations, self.labels, self.background_labels)
            self._labeler = FrameLabeler(selection, self.empty_mask)
            if self.video_path:
                frames, warnings = self._import_video(annotations.items, self.video_path)
            else:
                frames, warnings = self._import_images(annotations.items)
                warnings += _describe_unannotated_images(annotations)
            self._require_polyp(frames)
            warnings = self._describe_labels(frames) + annotations.warnings + warnings
            for frame in frames:
                frame.image_path = self._get_final_path(frame.image_path)
                frame.mask = self._get_final_path(frame.mask)
            frames = finalize_records(frames, self.output_directory.resolve().name)
            # The manifest precedes the staged files, which would otherwise read as a dataset.
            write_manifest(self.output_directory / MANIFEST_FILE_NAME, frames)
        return DataIndex(frames, warnings)

    @property
    def undecided_count(self) -> int:
        """After an import, the number of unlabelled images that ``empty_mask`` would label."""
        return len(self._labeler.undecided_names)

    @property
    def _is_polyp_free_video(self) -> bool:
        return self.source == self.video_path and self.empty_mask == POLYP_FREE

    def _read_annotations(self) -> Annotations:
        if self._is_polyp_free_video:
            return Annotations(items=[], labels=set())
        annotations = read_annotations(
            self._extract_source(), self.image_directory, is_video=bool(self.video_path)
        )
        if not annotations.items:
            raise DatasetError(f"{self.source} lists no images")
        return annotations

    def _extract_source(self) -> Path:
        """Return ``source`` or, for a zip archive, the directory to which it was extracted."""
        if self.source.suffix.lower() != ".zip":
            return self.source
        # The name of this directory may become the name of a subset.
        directory = self._temporary_directory / (self.source.stem.strip(".") or "archive")
        try:
            with zipfile.ZipFile(self.source) as archive:
                byte_count = sum(member.file_size for member in archive.infolist())
                if 2 * byte_count > shutil.disk_usage(self.output_directory).free:
                    raise DatasetError(
                        f"not enough disk space: {self.source} extracts to {byte_count:,} bytes"
                    )
                directory.mkdir()
                archive.extractall(directory)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise DatasetError(f"cannot extract {self.source}: {error}") from error
        return directory

    def _require_polyp(self, frames: Sequence[FrameRecord]) -> None:
        """Raise if there is no polyp, which more often means a wrong export than healthy tissue."""
        if any(frame.mask_path for frame in frames):
            return
        if self.empty_mask == POLYP_FREE and any(frame.mask for frame in frames):
            return
        label_text = f"has the label {' or '.join(self.labels)}" if self.labels else "is a polyp"
        raise ImportParameterError(
            f"no pixel of {self.source} {label_text}. It must have masks, or polygons from "
            f"{FORMAT_NAMES}. If all its annotated images are polyp-free, set empty_mask",
            parameters=["empty_mask"],
        )

    def _describe_labels(self, frames: Sequence[FrameRecord]) -> list[str]:
        messages = self._labeler.summarize_labels()
        model_labelled_count = sum(frame.is_model_labelled for frame in frames)
        if model_labelled_count:
            messages.append(f"{model_labelled_count} images are still marked as model-labelled")
        return messages

    def _import_images(self, items: Sequence[AnnotatedImage]) -> DataIndex:
        missing_names = [item.name for item in items if item.image is None]
        if missing_names:
            raise ImportParameterError(
                f"the image of {missing_names[0]} was not found ({len(missing_names)} in total). "
                "Set image_directory or, for the frames of a video, video_path",
                parameters=["image_directory", "video_path"],
            )
        output_names = create_output_names(items)
        for item in items:
            if isinstance(item.image, bytes):
                item.image = self._write_temporary_file(item.image)
        records, warnings = infer_item_metadata(items, self.source.resolve().stem, self.patients)

        def import_item(index: int) -> None:
            self._import_image(items[index], output_names[index], records[index])

        _run_in_threads(import_item, range(len(items)), len(items))

        def get_sort_key(index: int) -> tuple:
            item = items[index]
            stem = item.name.rpartition("/")[2] if item.frame_number is None else item.frame_number
            return get_frame_sort_key(str(stem) if records[index].clip else "")

        # An annotation file need not list the frames of a clip in temporal order.
        frames = [records[index] for index in sorted(range(len(items)), key=get_sort_key)]
        return DataIndex(frames, warnings)

    def _import_image(self, item: AnnotatedImage, output_name: str, record: FrameRecord) -> None:
        assert isinstance(item.image, Path)
        image_path = item.image.absolute()
        header = read_image_header(image_path)
        needs_rotation = item.applies_rotation_tag and header.orientation != EXIF_UPRIGHT
        if needs_rotation or image_path.is_relative_to(self._temporary_directory):
            image_path = self._write_image(output_name, read_image(image_path))
        record.image_path = str(image_path)
        self._import_mask(item, output_name, header.size, record)
        message = find_misalignment(record)
        if message:
            raise DatasetError(f"the annotations of {item.name} do not fit: {message}")

    def _import_mask(
        self, item: AnnotatedImage, output_name: str, image_size: ImageSize, record: FrameRecord
    ) -> None:
        """Write the mask of ``item`` unless it is empty, and set the label of ``record``."""
        mask = self._labeler.label_image(item, image_size, record)
        if mask is not None:
            path = self._staging_directory / "masks" / f"{output_name}.png"
            write_encoded_image(path, encode_label_mask(mask))
            record.mask = str(path)

    def _import_video(self, items: Sequence[AnnotatedImage], video_path: Path) -> DataIndex:
        items_by_index = index_items_by_frame(items, self.first_frame)
        last_index = max(items_by_index, default=0)

        def import_frame(indexed_frame: tuple[int, VideoFrame]) -> FrameRecord:
            frame_index, frame = indexed_frame
            return self._import_frame(
                video_path.stem, frame_index, frame, items_by_index.get(frame_index)
            )

        video_frames = read_video(video_path)
        if self.labelled_only:
            video_frames = islice(video_frames, last_index + 1)
        frames = _run_in_threads(import_frame, enumerate(video_frames), count_frames(video_path))
        if last_index >= len(frames):
            raise ImportParameterError(
                f"{video_path} has {len(frames)} frames, so {items_by_index[last_index].name} is "
                "out of range. If the masks are numbered from 1, set first_frame to 1",
                parameters=["first_frame"],
            )
        numbers = [
            str(number) for number, frame in enumerate(frames, self.first_frame) if frame.mask
        ]
        if len(numbers) > MAX_REPORTED_FRAME_NUMBERS:
            numbers = [*numbers[:MAX_REPORTED_FRAME_NUMBERS], "..."]
        written_frames = [frame for frame in frames if frame.image_path]
        return DataIndex(written_frames, [f"labelled frames: {', '.join(numbers)}"])

    def _import_frame(
        self, video_name: str, frame_index: int, frame: VideoFrame, item: AnnotatedImage | None
    ) -> FrameRecord:
        """Return the record of a frame. Its ``image_path`` is empty if it is not written."""
        output_name = f"{video_name}/{frame_index + self.first_frame:06}"
        record = FrameRecord("", POLYP_FREE if self._is_polyp_free_video else UNLABELLED)
        if self.labelled_only:
            record.patient, record.is_patient_stated = infer_patient(video_name), True
        else:
            record.clip, record.time = video_name, float(frame.timing.timestamp)
        if item:
            record.is_model_labelled = item.metadata.is_model_labelled
            height, width = frame.image.shape[:2]
            self._import_mask(item, output_name, (width, height), record)
        if record.mask or record.is_weak_positive or not self.labelled_only:
            record.image_path = str(self._write_image(output_name, frame.image))
        return record

    def _write_temporary_file(self, content: bytes) -> Path:
        with tempfile.NamedTemporaryFile(dir=self._temporary_directory, delete=False) as file:
            file.write(content)
        return Path(file.name)

    def _write_image(self, output_name: str, pixels: np.ndarray) -> Path:
        path = self._staging_directory / "images" / f"{output_name}.png"
        write_image(path, pixels)
        return path

    def _get_final_path(self, value: str) -> str:
        """Map a staged path to its path in ``output_directory``, and keep any other value."""
        if not Path(value).is_relative_to(self._staging_directory):
            return value
        relative_path = Path(value).relative_to(self._staging_directory)
        return str(self.output_directory.absolute() / relative_path)


def _run_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], item_count: int
) -> list[Result]:
    # After an interrupt, closing joins the threads before the output directory is rolled back.
    with closing(cast(Generator, map_in_threads(function, items))) as results:
        return list(track_progress(results, "importing", item_count))


def _describe_unannotated_images(annotations: Annotations) -> list[str]:
    """Warn of the other images in the directories of the annotated images."""
    if annotations.labels is None:
        # The index of a mask dataset already includes those images.
        return []
    image_paths = {
        item.image.resolve() for item in annotations.items if isinstance(item.image, Path)
    }
    other_paths = [
        path
        for directory in {path.parent for path in image_paths}
        for path in list_images(directory)
        if path not in image_paths
    ]
    if not other_paths:
        return []
    return [f"skipped {len(other_paths)} images with no annotations, such as {min(other_paths)}"]
