"""Synthetic colonoscopy images and clips, for demos, benchmarks and tests."""

from .camera import simulate_clip
from .generation import generate_clips, generate_images, generate_scene

__all__ = ["generate_clips", "generate_images", "generate_scene", "simulate_clip"]
