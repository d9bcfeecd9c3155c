import logging
from contextlib import suppress
from functools import cache

import pytest
import torch

from mmseg_polyp.errors import PolypError
from mmseg_polyp.utils import devices
from mmseg_polyp.utils.devices import disable_tf32, is_gpu_supported, resolve_device

BACKENDS = torch.backends
OPERATIONS = (BACKENDS.cuda.matmul, BACKENDS.cudnn.conv, BACKENDS.cudnn.rnn)
CPU_OPERATIONS = (BACKENDS.mkldnn.matmul, BACKENDS.mkldnn.conv)
CALLER_SETTINGS = {
    "default": lambda: None,
    "global-tf32": lambda: setattr(BACKENDS, "fp32_precision", "tf32"),
    "global-ieee": lambda: setattr(BACKENDS, "fp32_precision", "ieee"),
    "matmul-tf32": lambda: setattr(BACKENDS.cuda.matmul, "fp32_precision", "tf32"),
    "conv-ieee": lambda: setattr(BACKENDS.cudnn.conv, "fp32_precision", "ieee"),
    "legacy-matmul": lambda: setattr(BACKENDS.cuda.matmul, "allow_tf32", True),
    "legacy-medium": lambda: torch.set_float32_matmul_precision("medium"),
}


def get_precision_settings():
    """Return every setting. A legacy flag is None if its getter raises."""
    scopes = (BACKENDS, BACKENDS.cudnn, *OPERATIONS, *CPU_OPERATIONS)
    settings = [scope.fp32_precision for scope in scopes]
    for get_flag in (lambda: BACKENDS.cudnn.allow_tf32, torch.get_float32_matmul_precision):
        try:
            settings.append(get_flag())
        except RuntimeError:
            settings.append(None)
    return settings


def get_inherited_precision_settings():
    """Return the settings that result from each value of the global ``fp32_precision``."""
    original = BACKENDS.fp32_precision
    settings = []
    for precision in (original, "none", "ieee", "tf32"):
        BACKENDS.fp32_precision = precision
        settings.append(get_precision_settings())
    BACKENDS.fp32_precision = original
    return settings


@pytest.fixture(params=CALLER_SETTINGS)
def caller_setting(request):
    with devices._preserve_fp32_precision((*OPERATIONS, *CPU_OPERATIONS)):
        CALLER_SETTINGS[request.param]()
        yield
        BACKENDS.fp32_precision = "none"
        torch.set_float32_matmul_precision("highest")


def test_disable_tf32_selects_ieee_precision(caller_setting):
    with disable_tf32():
        assert {operation.fp32_precision for operation in OPERATIONS} == {"ieee"}


def test_disable_tf32_restores_settings_after_error(caller_setting):
    expected = get_inherited_precision_settings()
    with suppress(KeyError), disable_tf32(), disable_tf32():
        raise KeyError
    assert get_inherited_precision_settings() == expected


@pytest.mark.parametrize("caller_setting", ["default", "legacy-matmul"], indirect=True)
def test_disable_tf32_keeps_legacy_flags_readable(caller_setting):
    with disable_tf32():
        assert not BACKENDS.cudnn.allow_tf32
        assert not BACKENDS.cuda.matmul.allow_tf32


@pytest.fixture
def pascal_gpu(monkeypatch):
    """Mock a GPU of compute capability 6.1, and a torch build that requires 7.5."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_100", "compute_120"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (6, 1))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "GTX 1080")
    monkeypatch.setattr(devices, "_warn_once", cache(devices._warn_once.__wrapped__))


@pytest.mark.parametrize(
    "architectures, expected",
    [
        (["sm_75", "sm_100"], False),
        (["sm_60", "sm_90a"], True),
        (["sm_61"], True),
        (["gfx90a"], True),
    ],
)
def test_is_gpu_supported_compares_oldest_architecture(
    pascal_gpu, monkeypatch, architectures, expected
):
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: architectures)
    assert is_gpu_supported(torch.device("cuda")) == expected


def test_resolve_device_falls_back_to_cpu_with_one_warning(pascal_gpu, monkeypatch, caplog):
    logger = logging.getLogger("mmseg_polyp")
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    monkeypatch.setattr(logger, "propagate", False)
    assert resolve_device(None) == resolve_device(None) == torch.device("cpu")
    [message] = caplog.messages
    assert "using the CPU, because GTX 1080 has compute capability 6.1" in message


def test_resolve_device_rejects_explicit_unsupported_gpu(pascal_gpu):
    with pytest.raises(PolypError, match=r"device cuda:0: GTX 1080.*requires one of sm_75"):
        resolve_device("cuda:0")


def test_resolve_device_rejects_unknown_name():
    with pytest.raises(PolypError, match="cannot use the device abacus"):
        resolve_device("abacus")
