"""Scores that papers report, for the test sets that can be recognized."""

import csv
from pathlib import Path
from typing import NamedTuple

from .functional import PUBLISHED_METRICS

PUBLISHED_SCORES_PATH = Path(__file__).with_name("published.csv")


class PublishedScores(NamedTuple):
    """The scores of a method on one test set, by metric, and the table that they are from."""

    method_name: str
    source: str
    scores: dict[str, float]

    @property
    def label(self) -> str:
        """The row label, which distinguishes these scores from measured ones."""
        return f"{self.method_name} (published: {self.source})"


def find_published_scores(
    subset_name: str, protocol: str, frame_count: int
) -> list[PublishedScores]:
    """Return the published scores of the test set with this name, protocol and frame count."""
    with PUBLISHED_SCORES_PATH.open(encoding="utf-8") as file:
        return [
            PublishedScores(
                row["method"],
                row["source"],
                {metric: float(row[metric]) for metric in PUBLISHED_METRICS if row.get(metric)},
            )
            for row in csv.DictReader(file)
            if f"/{subset_name}".endswith(f"/{row['set']}")
            and row["protocol"] == protocol
            and int(row["frames"]) == frame_count
        ]
