import pytest
from mmengine.registry import DefaultScope

from mmseg_polyp.utils import register_all_modules


@pytest.fixture
def no_default_scope(monkeypatch):
    monkeypatch.setattr(DefaultScope, "_instance_dict", type(DefaultScope._instance_dict)())


@pytest.mark.parametrize(
    "registry_name, type_name",
    [
        ("MODELS", "PLDHead"),
        ("DATASETS", "SUNSEGDataset"),
        ("METRICS", "PolypMetric"),
        ("METRICS", "IoUMetric"),
        ("HOOKS", "DMRHook"),
    ],
)
def test_register_all_modules_registers_component(registry_name, type_name):
    register_all_modules(init_default_scope=False)
    from mmseg import registry

    assert type_name in getattr(registry, registry_name).module_dict


def test_register_all_modules_sets_default_scope(no_default_scope):
    register_all_modules()
    assert DefaultScope.get_current_instance().scope_name == "mmseg"


def test_register_all_modules_can_leave_default_scope_unset(no_default_scope):
    register_all_modules(init_default_scope=False)
    assert DefaultScope.get_current_instance() is None
