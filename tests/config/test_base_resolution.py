import json
from pathlib import Path

import pytest

from mmseg_polyp.config import load_config
from mmseg_polyp.errors import ConfigError


@pytest.mark.parametrize(
    ("file_name", "text"),
    [
        ("child.py", "_base_ = 'mmseg_polyp::demo_pld'"),
        ("child.py", "_base_ = [  # [é] 'other.py'\n    'mmseg_polyp::'\n    'demo_pld',\n]"),
        ("child.py", "title = 'полип'; _base_ = ['mmseg_polyp::demo/demo_pld.py']"),
        ("child.py", "\ufeff# A comment.\r\n_base_ = 'mmseg_polyp::demo_pld'\r\n"),
        ("child.yaml", "_base_:\n  - mmseg_polyp::demo_pld\n"),
        ("child.json", json.dumps({"_base_": ["mmseg_polyp::demo_pld"]}, indent="\t")),
    ],
    ids=["string", "comment", "non_ascii", "bom_and_crlf", "yaml", "json"],
)
def test_package_base_is_resolved(file_name, text):
    Path(file_name).write_bytes(text.encode())
    assert load_config(file_name).model.decode_head.type == "PLDHead"


def test_indirect_package_base_preserves_file_dirname():
    Path("nested").mkdir()
    Path("nested/base.py").write_text("_base_ = 'mmseg_polyp::demo_pld'\nb = '{{ fileDirname }}'")
    Path("child.py").write_text("_base_ = 'nested/base.py'\na = '{{ fileDirname }}'")
    cfg = load_config("child.py")
    assert Path(cfg.a).samefile(".")
    assert Path(cfg.b).samefile("nested")


def test_unknown_package_base_is_rejected():
    Path("child.py").write_text("_base_ = 'mmseg::missing'")
    with pytest.raises(ConfigError, match=r"mmseg has no config called missing\.py"):
        load_config("child.py")
