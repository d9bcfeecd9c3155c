"""Results files with known scores, for the tests of ``compare``."""

import csv
import io
from functools import cache
from pathlib import Path

import numpy as np

from mmseg_polyp.evaluation import FrameResult, ResultsProvenance
from mmseg_polyp.evaluation.functional import compute_frame_metrics
from mmseg_polyp.evaluation.protocols import aggregate_results
from mmseg_polyp.evaluation.results import write_results
from mmseg_polyp.evaluation.tables import format_table


@cache
def score_prediction(pred_width, mask_width):
    """Score two bars that start at the left edge of a frame that is 400 pixels wide."""
    prediction, mask = np.zeros((2, 2, 400), np.uint8)
    prediction[:, :pred_width], mask[:, :mask_width] = 255, 1
    return compute_frame_metrics(prediction, mask)


def create_frame(pred_width, mask_width=100, clip="", stem="a", **attributes):
    """Return a frame and its curves. Its recall is ``pred_width / mask_width``."""
    values, curves = score_prediction(pred_width, mask_width)
    return FrameResult(clip, stem, dict(values), **attributes), curves


def create_stills(pred_widths, split="test", first_index=0, **attributes):
    frames = [
        create_frame(width, stem=str(index), **attributes)
        for index, width in enumerate(pred_widths, first_index)
    ]
    return aggregate_results(frames, "image", split)


def create_clips(pred_widths_by_clip, mask_widths=None, **options):
    """Create clips of 2 frames a second, with one patient each."""
    frames = []
    for clip, pred_widths in pred_widths_by_clip.items():
        for position, width in enumerate(pred_widths):
            frames.append(
                create_frame(
                    width,
                    mask_width=mask_widths[clip][position] if mask_widths else 100,
                    clip=clip,
                    stem=str(position),
                    patient=clip,
                    position=position,
                    is_endpoint=position in (0, len(pred_widths) - 1),
                    time=position / 2,
                )
            )
    return aggregate_results(frames, "sun-seg", "test", **options)


def write_run(method, results, seed=0, path=None, **fields):
    """Write the ``results`` of one run of the config ``method``, and return the file's path."""
    path = Path(path or f"{method}/{seed}{fields.get('fold', '')[:1]}/results.json")
    provenance = ResultsProvenance(
        config_name=method, training_config_hash=method, seed=seed, **fields
    )
    write_results(path, results if isinstance(results, dict) else {"set": results}, provenance)
    return path


def write_seeds(method, offsets, pred_widths=(30, 41, 55, 62), **fields):
    """Write a run for each of ``offsets``, which is added to every prediction's width."""
    return [
        write_run(method, create_stills([width + offset for width in pred_widths]), seed, **fields)
        for seed, offset in enumerate(offsets)
    ]


def read_csv_records(table):
    return list(csv.DictReader(io.StringIO(format_table(table, "csv"))))
