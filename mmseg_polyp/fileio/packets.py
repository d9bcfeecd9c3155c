"""Demux, seek and decode the packets of a video, and detect truncation and corruption."""

from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain
from typing import Any

import av

from mmseg_polyp.errors import PolypError

# These containers store their duration. Others only estimate it, so truncation is undetectable.
FORMATS_WITH_DURATION = ("mov", "avi", "matroska")
# These have one timestamped packet per frame, so frames can be counted without decoding.
FORMATS_WITH_FRAME_TIMESTAMPS = ("mov", "matroska")


def read_packets(
    stream: Any, frame_interval: Fraction, start: float, scanned_timestamps: array
) -> Iterator[av.Packet]:
    """Return the packets of ``stream`` that are needed to decode from ``start``.

    Args:
        stream: A video stream of an open container.
        frame_interval: The nominal time between frames, in seconds.
        start: The time of the first required frame, in seconds.
        scanned_timestamps: An output parameter. If seeking skips packets, it receives the
            presentation timestamps of the frames up to ``start``.
    """
    container = stream.container
    if container.format.name == "mpegts":
        return _clear_concatenation_errors(_demux_packets(stream, frame_interval))
    if start and container.format.name.startswith(FORMATS_WITH_FRAME_TIMESTAMPS):
        return _demux_from_keyframe(stream, frame_interval, start, scanned_timestamps)
    return _demux_packets(stream, frame_interval)


def decode_packets(
    packets: Iterable[av.Packet], stream: Any, source: object
) -> Iterator[av.VideoFrame | None]:
    """Yield the frames of ``packets``, and None for each corrupt packet, continuing after it.

    Raises:
        PolypError: After the last frame, if the video is truncated. The message names ``source``.
    """
    pending: list[av.Packet] = []
    is_truncated = False
    try:
        for packet in packets:
            # Delay a corrupt packet. If it is the last, it is the partial frame of a truncation.
            pending.append(packet)
            while pending and (len(pending) > 1 or not packet.is_corrupt):
                yield from _decode_packet(pending.pop(0))
    except av.FFmpegError, EOFError:
        is_truncated = True
    with suppress(av.FFmpegError):
        yield from stream.decode(None)
    if is_truncated or pending:
        raise PolypError(f"{source} is cut short or damaged")


def _decode_packet(packet: av.Packet) -> list[av.VideoFrame | None]:
    try:
        frames = packet.decode()
    except av.FFmpegError:
        return [None]
    return [None, *frames] if packet.is_corrupt else frames


def _demux_packets(stream: Any, frame_interval: Fraction) -> Iterator[av.Packet]:
    """Yield the packets of ``stream``.

    FFmpeg reports no error for a truncated file, so raise ``EOFError`` if the packets end before
    the duration in the header.
    """
    container = stream.container
    expected_duration = Fraction(0)
    if container.format.name == "avi":
        expected_duration = stream.frames * stream.time_base
    elif container.format.name.startswith(FORMATS_WITH_DURATION):
        expected_duration = Fraction(container.duration or 0, av.time_base)
    actual_duration = Fraction(0)
    for packet in container.demux():
        timestamp = packet.dts if packet.pts is None else packet.pts
        if timestamp is not None:
            end_time = (timestamp + (packet.duration or 0)) * packet.time_base
            actual_duration = max(actual_duration, end_time)
        if packet.stream is stream and packet.size:
            yield packet
    if actual_duration < expected_duration - 2.5 * frame_interval:
        raise EOFError


def _clear_concatenation_errors(packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
    """Clear ``is_corrupt`` where two MPEG-TS recordings were concatenated.

    FFmpeg interprets the jump in the continuity counter as packet loss, and flags the second to
    last packet before it. Only at a concatenation does the decoding timestamp also decrease.
    """
    pending: list[av.Packet] = []
    for packet in packets:
        pending.append(packet)
        if len(pending) == 3:
            flagged = pending.pop(0)
            flagged.is_corrupt = packet.dts is None or packet.dts > (pending[0].dts or 0)
            yield flagged
        while pending and not pending[0].is_corrupt:
            yield pending.pop(0)
    yield from pending


def _demux_from_keyframe(
    stream: Any, frame_interval: Fraction, start: float, scanned_timestamps: array
) -> Iterator[av.Packet]:
    """Yield packets from the last keyframe before ``start``, or all if that is not decodable."""
    packets = _demux_packets(stream, frame_interval)
    gop_packets: list[av.Packet] = []
    timestamps = array("q")
    first_pts = None
    for packet in packets:
        gop_packets.append(packet)
        if packet.pts is not None and not packet.is_discard:
            timestamps.append(packet.pts)
        # A trimmed file starts with packets that are never displayed, so time 0 requires decoding.
        if first_pts is None:
            first_pts = next((frame.pts for frame in _decode_packet(packet) if frame), None)
        elif (timestamps[-1] - first_pts) * packet.time_base >= start:
            break
        elif packet.is_keyframe:
            del gop_packets[:-1]
    decoder = stream.codec_context
    decoder.flush_buffers()
    # With intra refresh, a keyframe is incomplete until many later frames have been decoded.
    keyframes = _decode_packet(gop_packets[0]) + decoder.decode(None) if gop_packets else []
    decoder.flush_buffers()
    if first_pts is not None and any(frame and not frame.is_corrupt for frame in keyframes):
        scanned_timestamps.extend(pts for pts in timestamps if pts >= first_pts)
        yield from chain(gop_packets, packets)
    else:
        stream.container.seek(0)
        yield from _demux_packets(stream, frame_interval)
