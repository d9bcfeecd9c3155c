"""Links of the manual, and completeness of the component reference."""

import re

import pytest
from helpers import REPOSITORY
from mmengine import Registry
from mmengine import registry as mmengine_registries

from mmseg_polyp.utils import register_all_modules

PAGES = sorted(
    [
        *REPOSITORY.glob("*.md"),
        *(REPOSITORY / "docs").rglob("*.md"),
        *(REPOSITORY / "configs").rglob("*.md"),
        *(REPOSITORY / "mmseg_polyp").rglob("*.md"),
    ]
)


def list_anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def list_registered_names():
    register_all_modules(init_default_scope=False)
    roots = [value for value in vars(mmengine_registries).values() if isinstance(value, Registry)]
    registries = [*roots, *(child for root in roots for child in root.children.values())]
    return {
        name
        for registry in registries
        for name, component in registry.module_dict.items()
        if component.__module__.startswith("mmseg_polyp.")
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))
def test_links_resolve(page):
    for relative_path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / relative_path if relative_path else page
        assert target.exists(), relative_path
        if anchor:
            assert anchor in list_anchors(target)


def test_reference_lists_exactly_the_registered_components():
    reference = (REPOSITORY / "docs/components.md").read_text()
    assert set(re.findall(r"(?m)^\| \[`(\w+)`\]", reference)) == list_registered_names()
