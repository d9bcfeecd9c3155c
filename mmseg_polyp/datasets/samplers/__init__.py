"""A seeding sampler for training, and samplers that preserve frame order for evaluation."""

from .lane_batch_sampler import LaneBatchSampler
from .seeded_sampler import SeededSampler
from .whole_video_sampler import WholeVideoSampler

__all__ = ["LaneBatchSampler", "SeededSampler", "WholeVideoSampler"]
