"""Every registered class documents its constructor, and every transform lists its keys."""

import inspect
import re

import pytest
from mmcv.transforms import BaseTransform
from mmengine import registry as mmengine_registries
from mmengine.registry import Registry
from mmseg import registry as mmseg_registries

import mmseg_polyp.plugin  # noqa: F401


def list_registered_classes():
    classes = set()
    for module in (mmengine_registries, mmseg_registries):
        for registry in vars(module).values():
            if isinstance(registry, Registry):
                classes.update(filter(inspect.isclass, registry.module_dict.values()))
    plugin_classes = [cls for cls in classes if cls.__module__.startswith("mmseg_polyp.")]
    return sorted(plugin_classes, key=lambda cls: cls.__name__)


def list_documented_parameters(cls):
    section = re.search(r"^Args:\n((?: .*\n|\n)*)", f"{cls.__doc__}\n", re.MULTILINE)
    if section is None:
        return []
    return re.findall(r"^    \*{0,2}(\w+): \S", section[1], re.MULTILINE)


def list_constructor_parameters(cls):
    if cls.__init__ is object.__init__:
        return []
    return list(inspect.signature(cls.__init__).parameters)[1:]


REGISTERED_CLASSES = list_registered_classes()
TRANSFORM_CLASSES = [cls for cls in REGISTERED_CLASSES if issubclass(cls, BaseTransform)]


def test_classes_of_every_package_are_collected():
    names = {cls.__name__ for cls in REGISTERED_CLASSES}
    assert names >= {"PLDHead", "BackboneWeights", "SeededSampler", "DMRHook", "PolypMetric"}
    assert "RandomWarp" in {cls.__name__ for cls in TRANSFORM_CLASSES}


@pytest.mark.parametrize("cls", REGISTERED_CLASSES, ids=lambda cls: cls.__name__)
def test_constructor_parameters_are_documented(cls):
    assert cls.__doc__
    assert set(list_constructor_parameters(cls)) <= set(list_documented_parameters(cls))


@pytest.mark.parametrize("cls", TRANSFORM_CLASSES, ids=lambda cls: cls.__name__)
def test_transform_lists_its_keys(cls):
    assert "Required Keys:" in cls.__doc__
    assert "Modified Keys:" in cls.__doc__ or "Added Keys:" in cls.__doc__
