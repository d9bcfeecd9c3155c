"""Select the video frames that are most worth labelling, and write them with pre-labels."""

from .sampling import SampledFrames, sample_frames
from .videos import find_videos

__all__ = ["SampledFrames", "find_videos", "sample_frames"]
