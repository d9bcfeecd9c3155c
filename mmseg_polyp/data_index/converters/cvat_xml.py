"""CVAT's own XML: "CVAT for images 1.1", and the tracks of "CVAT for video 1.1"."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from mmseg_polyp.errors import DatasetError

from ..layouts.name_patterns import parse_split
from ..records import FrameRecord
from .annotations import (
    AnnotatedImage,
    Annotations,
    ImageSize,
    parse_image_size,
    parse_integer,
    translate_schema_errors,
)
from .image_finder import ImageFinder
from .labels import normalize_label, parse_label
from .shapes import (
    Shape,
    ShapeRasterizer,
    create_ellipse,
    create_rectangle,
    create_shape_type_error,
    parse_points,
    rasterize_polygons,
)

MAX_FRAME_COUNT = 1_000_000
VIDEO_MODE = "interpolation"


def read_cvat_xml(path: Path, image_directory: Path | None, is_video: bool) -> Annotations | None:
    """Read one XML file, or return None if it is not CVAT's.

    Args:
        path: The file.
        image_directory: The images. By default they are searched next to ``path``.
        is_video: Whether the frames come from a video file, so that they need no image files.
    """
    try:
        root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise DatasetError(f"{path} is not XML: {error}") from error
    if root.tag != "annotations":
        return None
    reader = _Reader(path, root, ImageFinder(path, image_directory))
    with translate_schema_errors(path):
        items = [reader.read_image(element) for element in root.iterfind("image")]
        if items and root.find("track") is not None:
            raise ValueError("it has both images and tracks: export it as CVAT for images")
        if not items:
            items = list(reader.iter_video_frames(is_video))
    declared_labels = {normalize_label(name.text) for name in root.iterfind("meta//label/name")}
    return Annotations(items, reader.labels, unused_labels=declared_labels - reader.labels)


class _Reader:
    """Converts the elements of one file to items, and collects the labels of their shapes."""

    def __init__(self, path: Path, root: Element, image_finder: ImageFinder):
        self.labels: set[str] = set()
        self._path = path
        self._root = root
        self._image_finder = image_finder
        self._tasks = root.findall("meta//task") or root.findall("meta/job")

    def read_image(self, element: Element) -> AnnotatedImage:
        """Read an ``<image>``."""
        with translate_schema_errors(f"{self._path}, image {element.get('id')}"):
            task = self._find_task(element)
            size = parse_image_size(element.get("width"), element.get("height"))
            children = [(child, child.attrib["label"]) for child in element]
            subset = element.get("subset") or task.findtext("subset") or self._path.stem
            item = self._create_item(element.attrib["name"], subset, size, children)
            # Tasks of one project may have the same name, but never the same id.
            if task.findtext("mode") == VIDEO_MODE and len(self._tasks) > 1:
                item.video = f"{task.findtext('name') or 'task'}-{task.findtext('id')}"
                item.frame_number = parse_integer(element.attrib["id"], "id")
            return item

    def iter_video_frames(self, is_video: bool) -> Iterator[AnnotatedImage]:
        """Yield the frames of a video task, with the shapes that its tracks have in each."""
        tracks = self._root.findall("track")
        if len(self._tasks) > 1:
            raise ValueError(
                f"it has the tracks of {len(self._tasks)} tasks, and no frame names: export the "
                "project as CVAT for images, or export each task"
            )
        task = self._find_task(self._root)
        frame_numbers = _parse_frame_range(task)
        children_by_frame = defaultdict(list)
        # CVAT writes every frame of a track. Other writers may omit those between keyframes.
        omitted_ranges = []
        for track in tracks:
            frames = [(parse_integer(child.attrib["frame"], "frame"), child) for child in track]
            frames.sort(key=lambda frame: frame[0])
            for frame_number, child in frames:
                if child.get("outside") != "1":
                    children_by_frame[frame_number].append((child, track.attrib["label"]))
            for (start, child), (end, _) in pairwise([*frames, (frame_numbers.stop, track)]):
                if child.get("outside") != "1" and end > start + frame_numbers.step:
                    omitted_ranges.append(range(start + 1, end))
        size = parse_image_size(
            self._root.findtext("meta//original_size/width"),
            self._root.findtext("meta//original_size/height"),
        )
        subset = task.findtext("subset") or self._path.stem
        for frame_number in sorted({*frame_numbers, *children_by_frame}):
            children = children_by_frame.get(frame_number, [])
            item = self._create_item(f"frame_{frame_number:06}", subset, size, children)
            if not children and any(frame_number in omitted for omitted in omitted_ranges):
                item.rasterize_mask = None
            if children or item.image or is_video:
                yield item

    def _find_task(self, element: Element) -> Element:
        if len(self._tasks) == 1:
            return self._tasks[0]
        tasks = (task for task in self._tasks if task.findtext("id") == element.get("task_id"))
        return next(tasks, Element("task"))

    def _create_item(
        self,
        file_name: str,
        subset: str,
        size: ImageSize | None,
        children: Sequence[tuple[Element, str]],
    ) -> AnnotatedImage:
        """Create an item from its shape and tag elements, each with its label."""
        shapes = []
        tags = set()
        for child, label in sorted(
            children, key=lambda pair: parse_integer(pair[0].get("z_order", 0), "z_order")
        ):
            if child.tag == "tag":
                tags.add(normalize_label(label))
                continue
            record = f"{self._path}, a {child.tag} of {file_name}"
            rasterize = partial(_rasterize_element, child)
            shapes.append(Shape(parse_label(label), record, rasterize, child.tag == "box"))
        self.labels.update(shape.label for shape in shapes)
        name, image_path = self._image_finder.find_image(file_name, subset)
        return AnnotatedImage(
            name=name,
            image=image_path,
            rasterize_mask=ShapeRasterizer(file_name, shapes, size, is_layered=True),
            tags=tags,
            applies_rotation_tag=True,
            metadata=FrameRecord("", "", split=parse_split(subset)),
        )


def _parse_frame_range(task: Element) -> range:
    """Return the numbers of the frames that a task or a job shows to the annotator."""
    start = parse_integer(task.findtext("start_frame") or 0, "start_frame")
    step = parse_integer((task.findtext("frame_filter") or "1").removeprefix("step="), "step")
    size = parse_integer(task.findtext("size") or 0, "size")
    if size > MAX_FRAME_COUNT:
        raise ValueError(f"size is {size:,} frames; the limit is {MAX_FRAME_COUNT:,}")
    return range(start, start + size * step, step)


def _rasterize_element(element: Element, image_size: ImageSize) -> np.ndarray:
    def get_values(*names: str) -> np.ndarray:
        return parse_points([element.attrib[name] for name in names], ", ".join(names)).ravel()

    match element.tag:
        case "mask":
            return _decode_mask(element, image_size)
        case "polygon":
            coordinates = element.attrib["points"].strip("; ").replace(";", ",").split(",")
            polygon = parse_points(coordinates, "points")
        case "ellipse":
            rotation = float(element.get("rotation", 0))
            polygon = create_ellipse(get_values("cx", "cy"), get_values("rx", "ry"), rotation)
        case "box":
            polygon = create_rectangle(*get_values("xtl", "ytl", "xbr", "ybr"))
        case _:
            raise create_shape_type_error(element.tag)
    return rasterize_polygons([polygon], image_size)


def _decode_mask(element: Element, image_size: ImageSize) -> np.ndarray:
    """Decode row-major run lengths, which start with background and cover a bounding box."""
    left, top, width, height = (
        parse_integer(element.attrib[name], name) for name in ("left", "top", "width", "height")
    )
    if (
        min(left, top, width, height) < 0
        or (np.add((left, top), (width, height)) > image_size).any()
    ):
        raise ValueError("left, top, width and height exceed the image")
    run_lengths = [parse_integer(value, "rle") for value in element.attrib["rle"].split(",")]
    if sum(run_lengths) != width * height or min(run_lengths) < 0:
        raise ValueError(f"rle must be non-negative and sum to {width * height}")
    values = np.repeat(np.arange(len(run_lengths)) % 2 == 1, run_lengths)
    mask = np.zeros(image_size[::-1], bool)
    mask[top : top + height, left : left + width] = values.reshape(height, width)
    return mask
