"""Runs of consecutive frames that last a minimum duration."""

import numpy as np

# Manifests commonly round times to milliseconds.
TIME_TOLERANCE = 0.002


class RunFinder:
    """Find runs in per-frame confidences, at all confidence thresholds at once.

    A window is the shortest sequence of frames that lasts ``min_duration``. At a threshold, a run
    lasts that long if the minimum over the window at its first frame reaches the threshold.

    Args:
        durations: The (N,) seconds for which each frame is shown.
        is_segment_start: (N,) booleans. No run continues from the previous frame into such a frame.
        min_duration: In seconds. With 0, a single frame is a run.
    """

    def __init__(self, durations: np.ndarray, is_segment_start: np.ndarray, min_duration: float):
        self._is_segment_start = is_segment_start
        frame_count = len(durations)
        end_times = durations.cumsum()
        first_indices = np.arange(frame_count)
        last_indices = np.searchsorted(
            end_times, end_times - durations + min_duration - TIME_TOLERANCE
        ).clip(min=first_indices)
        segment_ids = np.append(is_segment_start.cumsum(), -1)
        self._is_complete = segment_ids[last_indices] == segment_ids[first_indices]
        stop_indices = np.where(self._is_complete, last_indices, first_indices) + 1
        self._window_bounds = np.stack([first_indices, stop_indices], axis=1).ravel()

    def compute_window_minima(self, confidences: np.ndarray) -> np.ndarray:
        """Compute the minimum of (N, ...) ``confidences`` over the window of each frame.

        The result has the same shape, and is 0 where the segment ends before the window does.
        """
        # reduceat requires every bound to be a valid index.
        padded = np.concatenate([confidences, confidences[:1]])
        minima = np.minimum.reduceat(padded, self._window_bounds)[::2]
        minima[~self._is_complete] = 0
        return minima

    def find_run_starts(self, is_set: np.ndarray) -> np.ndarray:
        """Mark the first frame of each run in (N, ...) booleans that lasts the minimum duration."""
        return self.compute_window_minima(is_set) & ~self._get_previous_values(is_set)

    def count_runs(self, confidences: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """Count the runs of (N,) ``confidences`` at or above each of (K,) positive thresholds."""
        minima = self.compute_window_minima(confidences)
        continued_minima = np.minimum(minima, self._get_previous_values(confidences))
        return count_at_least(minima, thresholds) - count_at_least(continued_minima, thresholds)

    def _get_previous_values(self, values: np.ndarray) -> np.ndarray:
        previous_values = np.roll(values, 1, axis=0)
        previous_values[self._is_segment_start] = 0
        return previous_values


def count_at_least(values: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Count the (N,) ``values`` that are at or above each of the (K,) ``thresholds``."""
    return len(values) - np.searchsorted(np.sort(values), thresholds)
