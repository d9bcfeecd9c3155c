from pathlib import Path

from helpers import run_command, run_failing_command
from mmengine import Config

from mmseg_polyp.config import complete_config, load_config


def test_configs_lists_names_by_directory(capsys):
    assert run_command("configs") == 0
    assert "demo:\n  demo_cma\n  demo_pld\n" in capsys.readouterr().out


def test_configs_suggests_a_similar_name(capsys):
    assert "did you mean demo_pld?" in run_failing_command(capsys, "configs", "demo_plf")


def test_copy_is_complete(image_data_root):
    assert run_command("configs", "demo_pld", "--copy", "copy.py") == 0
    assert complete_config(load_config("copy.py", data_root=image_data_root), "train") == {}


def test_tta_pipeline_of_a_copy_follows_an_edited_test_pipeline():
    assert run_command("configs", "demo_pld", "--copy", "copy.py") == 0
    footer_index = Path("copy.py").read_text().index("test_pipeline =")
    text = Path("copy.py").read_text()
    Path("copy.py").write_text(text[:footer_index].replace("96", "64") + text[footer_index:])
    transforms = Config.fromfile("copy.py").tta_pipeline
    assert transforms[1].size == (64, 64)
    assert [transform.type for transform in transforms[2:]] == ["TestTimeAug"]
