"""Map configs/ into the wheel as mmseg_polyp.configs. Everything else is in pyproject.toml."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["mmseg_polyp*"]), "mmseg_polyp.configs"],
    package_dir={"mmseg_polyp": "mmseg_polyp", "mmseg_polyp.configs": "configs"},
    package_data={
        "mmseg_polyp.configs": ["**/*.py"],
        "mmseg_polyp.evaluation": ["*.csv"],
        "mmseg_polyp.visualization": ["templates/*.html"],
        "mmseg_polyp.checkpoint": ["bundled/*"],
    },
)
