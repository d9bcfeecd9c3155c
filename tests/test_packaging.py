"""Contents of the wheel, and the index of the bundled configs."""

import shutil
import subprocess
import sys
import zipfile

import pytest
import yaml
from helpers import REPOSITORY

from mmseg_polyp.config import list_bundled_configs

CONFIGS_DIRECTORY = REPOSITORY / "configs"
METHOD_DIRECTORIES = sorted(
    path
    for path in CONFIGS_DIRECTORY.iterdir()
    if path.is_dir() and not path.name.startswith("_") and path.name != "demo"
)


@pytest.fixture(scope="module")
def wheel_file_names(tmp_path_factory):
    build_directory = tmp_path_factory.mktemp("wheel")
    ignore = shutil.ignore_patterns(".*", "work_dirs", "data", "tests", "build", "*.egg-info")

    def ignore_at_top_level(directory, names):
        return ignore(directory, names) if directory == str(REPOSITORY) else []

    source_directory = shutil.copytree(
        REPOSITORY, build_directory / "source", ignore=ignore_at_top_level
    )
    code = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run(
        [sys.executable, "-c", code], cwd=source_directory, check=True, capture_output=True
    )
    return set(zipfile.ZipFile(next(build_directory.glob("*.whl"))).namelist())


def list_relative_paths(directory, suffix):
    return {path.relative_to(REPOSITORY).as_posix() for path in directory.rglob(f"*{suffix}")}


def test_wheel_contains_configs(wheel_file_names):
    expected = {f"mmseg_polyp/{path}" for path in list_relative_paths(CONFIGS_DIRECTORY, ".py")}
    assert expected and expected <= wheel_file_names


@pytest.mark.parametrize("suffix", [".py", ".csv", ".html", ".md", ".pth"])
def test_wheel_contains_package_files(suffix, wheel_file_names):
    expected = list_relative_paths(REPOSITORY / "mmseg_polyp", suffix)
    assert expected and expected <= wheel_file_names


def test_config_names_are_unique():
    paths = [path for path in CONFIGS_DIRECTORY.glob("*/**/*.py") if "_base_" not in path.parts]
    assert len(list_bundled_configs()) == len(paths)


@pytest.mark.parametrize("directory", METHOD_DIRECTORIES, ids=lambda path: path.name)
def test_metafile_lists_all_configs(directory):
    metafile = yaml.safe_load((directory / "metafile.yaml").read_text())
    assert (REPOSITORY / metafile["Collections"][0]["README"]).is_file()
    listed_paths = {REPOSITORY / model["Config"] for model in metafile["Models"]}
    assert listed_paths == set(directory.rglob("*.py"))
