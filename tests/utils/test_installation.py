import sys

import pytest

from mmseg_polyp.errors import PolypError
from mmseg_polyp.utils.installation import check_installation


def test_check_installation_rejects_fork_with_upstream(tmp_path, monkeypatch):
    (tmp_path / "mmcv_lite-2.1.0.dist-info").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(PolypError, match="pip uninstall -y onedl-mmcv mmcv-lite"):
        check_installation()


def test_check_installation_names_system_packages_for_opencv(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(PolypError, match="libgl1"):
        check_installation()
