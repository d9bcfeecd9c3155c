"""Write these files with the tools' own code: labelme 6.3, pycocotools 2.0 and Datumaro 1.13.

CVAT exports through Datumaro. The images are synthetic. Run this outside the project's
environment, with those three installed.
"""

import json
from pathlib import Path

import datumaro as dm
import numpy as np
from labelme._label_file import write_label_file
from labelme.utils import img_arr_to_b64, img_arr_to_data, shapes_to_label
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.mask import encode

OUTPUT_DIRECTORY = Path(__file__).parent
y, x = np.mgrid[:48, :64]
IMAGE = np.dstack([4 * x, 5 * y, x + y]).astype(np.uint8)
DISC_MASK, BAR_MASK = np.hypot(x - 20, y - 20) < 11, (x > 50) & (y > 9)
POLYGON_POINTS = [[33.4, 5.2], [47.8, 9.9], [44.1, 40.5], [36.0, 30.3]]
expected_masks = {}


def export_dataset(format_name, directory_name, samples, **options):
    """Export ``samples``, a list of (name, subset, annotations), through Datumaro."""
    media = dm.Image.from_numpy(IMAGE[..., ::-1], ext=".png")
    items = [
        dm.DatasetItem(name, subset=subset, media=media, annotations=annotations)
        for name, subset, annotations in samples
    ]
    dataset = dm.Dataset.from_iterable(items, categories=["background", "polyp", "snare"])
    dataset.export(str(OUTPUT_DIRECTORY / directory_name), format_name, save_media=True, **options)


annotations = [dm.Mask(DISC_MASK, label=1), dm.Mask(BAR_MASK, label=2)]
frames = [
    (f"frame_{index:06}", "default", frame_annotations)
    for index, frame_annotations in enumerate([annotations, [], annotations[1:]])
]
colors = dict(background=(0, 0, 0), polyp=(61, 61, 245), snare=(250, 50, 83))
label_map = {name: [color, [], []] for name, color in colors.items()}
export_dataset("voc_segmentation", "cvat", frames, label_map=label_map, apply_colormap=True)
export_dataset("voc_segmentation", "colourless", frames, label_map="source", apply_colormap=True)
expected_masks["cvat"] = expected_masks["colourless"] = DISC_MASK

polygon = dm.Polygon(np.ravel(POLYGON_POINTS).tolist(), label=1, id=1)
crowd = dm.Mask(DISC_MASK, label=1, id=2, attributes=dict(is_crowd=True))
snare = dm.Mask(BAR_MASK, label=2, id=3, attributes=dict(is_crowd=True))
export_dataset(
    "coco_instances", "coco", [("a", "train", [polygon, crowd, snare]), ("b", "train", [])]
)
path = OUTPUT_DIRECTORY / "coco/annotations/instances_train.json"
content = json.loads(path.read_text())
compressed = encode(np.asfortranarray(DISC_MASK[::-1, ::-1] & (y > 30), np.uint8))
compressed["counts"] = compressed["counts"].decode()
content["annotations"].append(content["annotations"][1] | dict(id=9, segmentation=compressed))
path.write_text(json.dumps(content))
coco = COCO(path)
polyps = coco.loadAnns(coco.getAnnIds(catIds=coco.getCatIds("polyp")))
expected_masks["coco"] = np.any([coco.annToMask(polyp) for polyp in polyps], axis=0)

shapes = [
    dict(label="Polyp", shape_type="polygon", points=POLYGON_POINTS),
    dict(label="Polyp", shape_type="circle", points=[[12.5, 10.0], [16.0, 15.5]]),
    dict(label="Polyp", shape_type="rectangle", points=[[9.7, 44.2], [2.2, 38.0]]),
    dict(label="Polyp", shape_type="mask", points=[[10, 22], [31, 43]], mask=DISC_MASK[9:31, 9:31]),
    dict(label="snare", shape_type="line", points=[[60, 2], [60, 40]]),
]
expected_masks["labelme"] = shapes_to_label(IMAGE.shape, shapes, dict(Polyp=1, snare=2))[0] == 1
shapes[3]["mask"] = img_arr_to_b64(shapes[3]["mask"].astype(np.uint8))
(OUTPUT_DIRECTORY / "labelme").mkdir(exist_ok=True)
for name, image_shapes, image_data in (("a", shapes, None), ("b", [], img_arr_to_data(IMAGE))):
    write_label_file(
        filename=str(OUTPUT_DIRECTORY / f"labelme/{name}.json"),
        shapes=image_shapes,
        image_path=f"{name}.png",
        image_height=48,
        image_width=64,
        image_data=image_data,
    )
for name in "ac":
    Image.fromarray(IMAGE).save(OUTPUT_DIRECTORY / f"labelme/{name}.png")
np.savez_compressed(OUTPUT_DIRECTORY / "expected.npz", **expected_masks)
