"""Read and write images, masks, video, text and CSV files. Imports neither torch nor OpenMMLab.

Exports load on first use, so that reading an image does not import PyAV.
"""

from typing import TYPE_CHECKING

from mmseg_polyp.utils.lazy_imports import create_lazy_getattr

if TYPE_CHECKING:
    from .images import ImageHeader, read_image, write_image
    from .live_video import LiveSource
    from .masks import read_mask, read_probability_map
    from .text_files import read_text
    from .video_reader import FrameTiming, TimeRange, VideoFrame, read_video
    from .video_writer import VideoWriter

__all__ = [
    "FrameTiming",
    "ImageHeader",
    "LiveSource",
    "TimeRange",
    "VideoFrame",
    "VideoWriter",
    "read_image",
    "read_mask",
    "read_probability_map",
    "read_text",
    "read_video",
    "write_image",
]

__getattr__ = create_lazy_getattr(
    __name__,
    {
        "FrameTiming": ".video_reader",
        "ImageHeader": ".images",
        "LiveSource": ".live_video",
        "TimeRange": ".video_reader",
        "VideoFrame": ".video_reader",
        "VideoWriter": ".video_writer",
        "read_image": ".images",
        "read_mask": ".masks",
        "read_probability_map": ".masks",
        "read_text": ".text_files",
        "read_video": ".video_reader",
        "write_image": ".images",
    },
)
