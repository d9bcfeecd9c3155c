"""Detect the format of an annotation source, and read it."""

from collections.abc import Sequence
from pathlib import Path

from mmseg_polyp.errors import DatasetError

from ..directory_tree import DirectoryNode
from ..layouts.name_patterns import MASK_DIRECTORY_PATTERN
from .annotations import Annotations, read_json, translate_schema_errors
from .coco import is_coco, is_prelabel_file, read_coco
from .cvat import LABEL_MAP_FILE_NAME, read_cvat
from .cvat_xml import read_cvat_xml
from .label_masks import read_label_masks
from .label_studio import is_label_studio, read_brush_export, read_label_studio
from .label_studio_brush import index_brush_files
from .labelme import is_labelme, read_labelme
from .yolo import YAML_SUFFIXES, read_yolo

FORMAT_NAMES = "COCO, LabelMe, Label Studio, CVAT or YOLO"


def read_annotations(source: Path, image_directory: Path | None, is_video: bool) -> Annotations:
    """Read annotations in any supported format.

    Args:
        source: An annotation file, a directory with a tool's export, or a dataset of masks.
        image_directory: The images, if they are not in the format's usual directory.
        is_video: Whether the annotations belong to the frames of a video file.
    """
    root = DirectoryNode(source if source.is_dir() else source.parent)
    is_tree = source.is_dir() or source.suffix.lower() in YAML_SUFFIXES
    directories = list(root.walk()) if is_tree else []
    paths = [Path(node / name) for node in directories for name in sorted(node.file_names)]
    paths = paths if is_tree else [Path(root / source.name)]
    if source.is_file() and is_tree:
        paths = [path for path in paths if path.suffix not in YAML_SUFFIXES]
        annotations = read_yolo(
            Path(root.path), [Path(root / source.name), *paths], image_directory
        )
        if not annotations:
            raise DatasetError(f"{source} has no YOLO label files next to it, in labels/")
        return annotations
    cvat_roots = [path.parent for path in paths if path.name == LABEL_MAP_FILE_NAME]
    if len(cvat_roots) > 1:
        raise DatasetError(f"{source} contains {len(cvat_roots)} exports: import one at a time")
    if cvat_roots:
        return read_cvat(cvat_roots[0], image_directory)

    exports, prelabels = _read_annotation_files(root, paths, image_directory, is_video, is_tree)
    has_masks = any(map(_is_mask_directory, directories[1:]))
    if not exports and source.is_dir():
        brush_files = index_brush_files(paths)
        if brush_files:
            exports = [read_brush_export(source, image_directory, brush_files)]
        elif not has_masks:
            yolo_annotations = read_yolo(Path(root.path), paths, image_directory)
            exports = [yolo_annotations] if yolo_annotations else []
    if prelabels and not exports and not has_masks:
        return _merge_annotations(prelabels)
    if exports:
        annotations = _merge_annotations(exports)
    elif source.is_file() and source.suffix.lower() != ".csv":
        raise DatasetError(
            f"{source} is not a {FORMAT_NAMES} file: for masks or YOLO labels, use their directory"
        )
    else:
        annotations = read_label_masks(source, image_directory, is_video)
    if prelabels:
        annotations.warnings.append(
            "skipped the model's pre-labels, as there are other annotations"
        )
    return annotations


def _is_mask_directory(node: DirectoryNode) -> bool:
    if not MASK_DIRECTORY_PATTERN.fullmatch(node.name):
        return False
    # YOLO's label files may be next to their images.
    text_stems = {Path(name).stem for name in node.file_names if name.endswith(".txt")}
    has_label_files = any(Path(name).stem in text_stems for name in node.image_names)
    return node.has_images_recursively() and not has_label_files


def _read_annotation_files(
    root: DirectoryNode,
    paths: Sequence[Path],
    image_directory: Path | None,
    is_video: bool,
    is_tree: bool,
) -> tuple[list[Annotations], list[Annotations]]:
    """Read the JSON and XML files among ``paths``. Return tools' exports, and pre-labels."""
    exports: list[Annotations] = []
    prelabels: list[Annotations] = []
    json_paths = [path for path in paths if path.suffix.lower() == ".json"]
    brush_files = index_brush_files(paths)
    for path in json_paths:
        with translate_schema_errors(path):
            content = read_json(path)
            if is_labelme(content):
                return [read_labelme(json_paths, root, image_directory, is_tree)], prelabels
            if is_coco(content):
                group = prelabels if is_prelabel_file(content) else exports
                group.append(read_coco(path, content, image_directory))
            elif is_label_studio(content):
                annotations = read_label_studio(path, content, image_directory, brush_files)
                # A file of tasks to upload has no annotations.
                if not is_tree or any(item.rasterize_mask for item in annotations.items):
                    exports.append(annotations)
    for path in paths:
        if path.suffix.lower() == ".xml":
            xml_annotations = read_cvat_xml(path, image_directory, is_video)
            if xml_annotations:
                exports.append(xml_annotations)
    return exports, prelabels


def _merge_annotations(parts: Sequence[Annotations]) -> Annotations:
    labels = {label for part in parts for label in part.labels or ()}
    return Annotations(
        items=[item for part in parts for item in part.items],
        labels=labels,
        warnings=[warning for part in parts for warning in part.warnings],
        unused_labels={label for part in parts for label in part.unused_labels} - labels,
    )
