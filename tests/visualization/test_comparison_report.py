import base64
import io
import re
from pathlib import Path

import numpy as np
from helpers import compose_screen, generate_tissue, load_test_config, run_command, save_image
from PIL import Image

from mmseg_polyp import apis


def test_report_draws_one_tick_per_reference_update(clip_data_root, cma_work_dir):
    results = apis.test_model(load_test_config("demo_cma", clip_data_root), cma_work_dir).subsets
    assert run_command("compare", "run") == 0
    tick_paths = re.findall(r'class="updates" d="(.*?)"', Path("report.html").read_text())
    for tick_path, result in zip(tick_paths, results.values(), strict=True):
        references = [frame.references for frame in result.frames]
        update_count = sum(
            references[index] != references[index - 1] for index in range(4, len(references))
        )
        assert tick_path.count("M") == update_count
    assert any(tick_paths)


def test_report_hides_screen_outside_field_of_view():
    screen = compose_screen(generate_tissue(), colour=(40, 80, 200))
    mask = np.zeros((225, 400), np.uint8)
    mask[90:120, 280:310] = 255
    for directory, pixels in {"data/images": screen, "data/masks": mask, "maps": mask}.items():
        save_image(f"{directory}/a.png", pixels)
    assert run_command("score", "maps", "data", "--out", "run") == 0
    assert run_command("compare", "run") == 0
    [encoded_image] = re.findall(r"base64,([^\"]+)", Path("report.html").read_text())
    image = np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded_image))))
    assert image[:, :140].max() < 8
    assert image[20:60, 190:280].mean() > 50
