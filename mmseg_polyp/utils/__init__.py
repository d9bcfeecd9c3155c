"""Module registration, hashing, resizing, devices and concurrency. Exports load on first use."""

from typing import TYPE_CHECKING

from .lazy_imports import create_lazy_getattr

if TYPE_CHECKING:
    from .concurrency import BoundedExecutor, ProgressBar
    from .setup_env import register_all_modules

__all__ = ["BoundedExecutor", "ProgressBar", "register_all_modules"]

__getattr__ = create_lazy_getattr(
    __name__,
    {
        "BoundedExecutor": ".concurrency",
        "ProgressBar": ".concurrency",
        "register_all_modules": ".setup_env",
    },
)
