"""Detect two common errors in an OpenMMLab installation."""

from importlib import import_module, metadata

from mmseg_polyp.errors import PolypError

UPSTREAM_DISTRIBUTIONS = {
    "onedl-mmengine": ("mmengine", "mmengine-lite"),
    "onedl-mmcv": ("mmcv", "mmcv-lite", "mmcv-full"),
    "onedl-mmsegmentation": ("mmsegmentation",),
    "onedl-mmpretrain": ("mmpretrain",),
}


def check_installation() -> None:
    """Raise ``PolypError`` if a fork and its upstream are both installed, or OpenCV is broken."""
    for fork, upstream_names in UPSTREAM_DISTRIBUTIONS.items():
        for upstream in upstream_names:
            if _is_installed(fork) and _is_installed(upstream):
                raise PolypError(
                    f"{fork} and {upstream} are both installed, and overwrite each other's files. "
                    f"Run: pip uninstall -y {fork} {upstream} && pip install {fork}"
                )
    check_opencv()


def check_opencv() -> None:
    """Raise ``PolypError``, naming the required system packages, if ``cv2`` cannot be imported."""
    try:
        import_module("cv2")
    except ImportError as error:
        raise PolypError(
            f"OpenCV cannot be imported ({error}). "
            "On a headless Debian or Ubuntu server, run: apt-get install libgl1 libglib2.0-0"
        ) from error


def _is_installed(distribution_name: str) -> bool:
    return any(True for _ in metadata.distributions(name=distribution_name))
