import json
from pathlib import Path

from helpers import run_command


def test_demo_trains_accurate_image_and_video_models():
    assert run_command("demo", "--out", "demo") == 0
    for name in ("pld", "cma"):
        subsets = json.loads(Path(f"demo/{name}/test/results.json").read_text())["sets"]
        assert min(result["scores"]["dice"] for result in subsets.values()) > 0.8
        assert list(Path().glob(f"demo/{name}/predict/overlays/**/*.jpg"))
    assert Path("demo/report.html").is_file()
