"""Import order of the packages, their exports, and the commands that start without torch."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib import import_module
from importlib.util import resolve_name

import pytest
from helpers import CONFORMANCE, OPENMMLAB, REPOSITORY, find_heavy_imports

PACKAGE_ROOT = REPOSITORY / "mmseg_polyp"
# A layer may import only the layers before it.
LAYERS = [
    "errors",
    "utils",
    "field_of_view",
    "fileio",
    "streaming",
    "data_index",
    "models",
    "datasets",
    "evaluation",
    "checkpoint",
    "visualization",
    "engine",
    "plugin",
    "config",
    "inference",
    "apis",
    "cli",
]
LAYERS_WITHOUT_OPENMMLAB = ["field_of_view", "fileio", "streaming", "data_index"]


def get_module_name(path):
    name = ".".join(path.relative_to(REPOSITORY).with_suffix("").parts)
    return name.removesuffix(".__init__")


MODULE_PATHS = {get_module_name(path): path for path in PACKAGE_ROOT.rglob("*.py")}
PACKAGES = sorted(
    name
    for name, path in MODULE_PATHS.items()
    if path.name == "__init__.py" and not name.startswith("mmseg_polyp.cli.")
)


def iter_runtime_nodes(node):
    """Yield all descendants of ``node``, except those under ``if TYPE_CHECKING``."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING":
            continue
        yield child
        yield from iter_runtime_nodes(child)


def list_imported_modules(path):
    package = ".".join(path.relative_to(REPOSITORY).parts[:-1])
    modules = []
    for node in iter_runtime_nodes(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parent = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                submodule = f"{parent}.{alias.name}"
                modules.append(submodule if submodule in MODULE_PATHS else parent)
    return modules


def list_layer_imports(layer):
    return [
        (module, imported)
        for module, path in MODULE_PATHS.items()
        if module.split(".")[1:2] == [layer]
        for imported in list_imported_modules(path)
    ]


def test_every_top_level_module_is_a_layer():
    top_level_names = {name.split(".")[1] for name in MODULE_PATHS if "." in name}
    assert top_level_names == {*LAYERS, "__main__"}


@pytest.mark.parametrize("layer", LAYERS[1:-1])
def test_layer_imports_no_later_layer(layer):
    later_layers = {f"mmseg_polyp.{name}" for name in LAYERS[LAYERS.index(layer) + 1 :]}
    violations = [
        (module, imported)
        for module, imported in list_layer_imports(layer)
        if ".".join(imported.split(".")[:2]) in later_layers
    ]
    assert violations == []


@pytest.mark.parametrize("layer", LAYERS_WITHOUT_OPENMMLAB)
def test_layer_imports_no_openmmlab_code(layer):
    imported_packages = {imported.split(".")[0] for _, imported in list_layer_imports(layer)}
    assert imported_packages.isdisjoint(OPENMMLAB)


def test_modules_have_no_import_cycle():
    dependencies = {
        module: set(list_imported_modules(path)) & MODULE_PATHS.keys()
        for module, path in MODULE_PATHS.items()
    }
    # static_order raises a CycleError that lists the modules of the cycle.
    assert set(TopologicalSorter(dependencies).static_order()) == MODULE_PATHS.keys()


@pytest.mark.parametrize("package", PACKAGES)
def test_package_exports_resolve(package):
    module = import_module(package)
    assert [name for name in module.__all__ if not hasattr(module, name)] == []


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["configs"],
        ["models"],
        ["data", "list", CONFORMANCE / "metrics"],
        [
            "data",
            "import",
            next((REPOSITORY / "tests").glob("**/exports/coco")),
            "--labels",
            "polyp",
            "--out",
            "output",
        ],
        ["score", CONFORMANCE / "metrics/pred", CONFORMANCE / "metrics/gt"],
        ["compare", REPOSITORY / "tests/stored/results-v1.json"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_command_starts_without_torch(arguments):
    assert not find_heavy_imports(*arguments)


def test_importing_the_package_hides_the_mmcv_lite_warning():
    code = "import mmseg_polyp, mmcv.cnn.bricks.transformer"
    result = subprocess.run(
        [sys.executable, "-c", code], check=True, capture_output=True, text=True
    )
    assert "mmcv-lite" not in result.stderr
