"""Write the CVAT XML, Label Studio and YOLO exports with the tools' own code.

It needs Datumaro 1.13, cvat-sdk 2.87, label-studio-sdk 2.1 and Ultralytics, so run it outside the
project's environment. The images are synthetic.
"""

import json
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import datumaro as dm
import numpy as np
from cvat_sdk.masks import encode_mask
from datumaro.plugins.transforms import PolygonsToMasks
from label_studio_sdk.converter import Converter, brush
from label_studio_sdk.converter.imports.coco import create_segmentation
from PIL import Image
from ultralytics.data.converter import convert_segment_masks_to_yolo_seg

OUTPUT_DIRECTORY = Path(__file__).parent
y, x = np.mgrid[:48, :64]
IMAGE = np.dstack([4 * x, 5 * y, x + y]).astype(np.uint8)
OVAL_MASK = np.hypot(x - 16, 1.5 * (y - 20)) < 11
# Datumaro rounds to float32, which represents quarters exactly.
POLYGON = [33.25, 5.25, 47.75, 9.75, 44.25, 40.25, 36.0, 30.25]
LABEL_CONFIG = """<View><Image name="image" value="$image"/>
<BrushLabels name="tag" toName="image"><Label value="Polyp"/></BrushLabels>
<PolygonLabels name="label" toName="image"><Label value="Polyp"/></PolygonLabels></View>"""


def create_dataset(samples):
    media = dm.Image.from_numpy(IMAGE[..., ::-1], ext=".png")
    items = [
        dm.DatasetItem(name, media=media, annotations=annotations, attributes=dict(frame=index))
        for index, (name, annotations) in enumerate(samples.items())
    ]
    return dm.Dataset.from_iterable(items, categories=["polyp"])


def save_images(directory, names):
    directory.mkdir(parents=True, exist_ok=True)
    for name in names:
        Image.fromarray(IMAGE).save(directory / f"{name}.png")


dataset = create_dataset(dict(a=[dm.Polygon(POLYGON, label=0)], b=[]))
dataset.export(str(OUTPUT_DIRECTORY / "cvat_images"), "cvat", save_media=True)
[polygon_mask] = dataset.transform(PolygonsToMasks).get("a").annotations
polygon_mask = polygon_mask.image > 0
# The SDK encodes a mask as the CVAT server does.
*run_lengths, left, top, right, bottom = encode_mask(OVAL_MASK)
xml_path = OUTPUT_DIRECTORY / "cvat_images/default.xml"
tree = ElementTree.parse(xml_path)
box = dict(left=left, top=top, width=right - left + 1, height=bottom - top + 1)
attributes = {name: str(value) for name, value in box.items()}
attributes |= dict(label="polyp", rle=", ".join(map(str, run_lengths)))
ElementTree.SubElement(tree.find("image"), "mask", attributes)
tree.write(xml_path)

frames = {
    f"frame_{index:06}": [
        dm.Polygon(POLYGON, label=0, attributes=dict(track_id=0, keyframe=True, outside=index == 1))
    ]
    for index in range(2)
}
video_directory = OUTPUT_DIRECTORY / "cvat_video"
create_dataset(frames).export(str(video_directory), "cvat", use_track=True)
save_images(video_directory / "images", frames)

stroke = dict(format="rle", rle=brush.mask2rle(OVAL_MASK * np.uint8(255)), brushlabels=["Polyp"])
results = [
    dict(id="stroke", type="brushlabels", from_name="tag", to_name="image", value=stroke)
    | dict(original_width=64, original_height=48),
    create_segmentation(0, POLYGON, {0: "Polyp"}, "label", 48, 64, "image") | dict(id="polygon"),
]
annotations = [[dict(id=1, completed_by=1, result=results)], [dict(id=2, result=[])], []]
tasks = [
    dict(
        id=index, data=dict(image=f"/data/upload/1/0f3c9ab{index}-{name}.png"), annotations=entries
    )
    for index, (name, entries) in enumerate(zip("abc", annotations, strict=True), 1)
]
studio_directory = OUTPUT_DIRECTORY / "label_studio"
save_images(studio_directory / "images", "abc")
tasks_path = studio_directory / "tasks.json"
tasks_path.write_text(json.dumps(tasks))
converter = Converter(LABEL_CONFIG, project_dir=None, download_resources=False)
for format_name, directory_name in dict(JSON_MIN="min", BRUSH_TO_PNG="brush").items():
    output_directory = OUTPUT_DIRECTORY / f"label_studio_{directory_name}"
    output_directory.mkdir(exist_ok=True)
    converter.convert(str(tasks_path), str(output_directory), format_name, is_dir=False)

yolo_directory = OUTPUT_DIRECTORY / "yolo"
save_images(yolo_directory / "images/train", "abc")
(yolo_directory / "labels/train").mkdir(parents=True, exist_ok=True)
(yolo_directory / "data.yaml").write_text("train: images/train\nnames:\n  0: polyp\n")
with tempfile.TemporaryDirectory() as directory:
    for name, mask in dict(a=OVAL_MASK, b=np.zeros_like(OVAL_MASK)).items():
        Image.fromarray(mask.astype(np.uint8)).save(f"{directory}/{name}.png")
    convert_segment_masks_to_yolo_seg(directory, str(yolo_directory / "labels/train"), classes=1)

np.savez_compressed(OUTPUT_DIRECTORY / "expected_shapes.npz", polygon=polygon_mask, oval=OVAL_MASK)
