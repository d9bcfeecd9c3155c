"""Comparison of methods with each other and with published scores."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mmseg_polyp.errors import PolypError

from .comparison_tables import (
    COST_COLUMNS,
    build_attributes_table,
    build_datasets_table,
    build_details_table,
    build_differences_table,
    build_events_table,
)
from .events import EVENT_METRICS
from .method_scores import COMPARABLE_METRICS
from .methods import Method, RunResults, build_methods, read_runs
from .pooling import PooledResult
from .tables import Table

TABLE_TYPES = ("details", "datasets", "differences", "attributes", "events")


@dataclass
class Comparison:
    """The output of :func:`compare_runs`.

    Attributes:
        runs: The content of each results file.
        methods: The runs, grouped over seeds and folds.
        metric: The default metric of the tables.
        baseline: None selects the first method that was tested on each subset.
        subset_names: The subsets to show, in order.
        display_names: Replacements for the names of methods, subsets, metrics and attributes.
    """

    runs: list[RunResults]
    methods: list[Method]
    metric: str
    baseline: Method | None
    subset_names: list[str]
    display_names: Mapping[str, str]

    @property
    def rows(self) -> list[list[str]]:
        """The header and the body of the ``details`` table."""
        return self.details_table.rows

    @cached_property
    def details_table(self) -> Table:
        """The table with one row for each subset and method."""
        return build_details_table(self)

    @cached_property
    def events_table(self) -> Table | None:
        """The table of event metrics, or None if no subset has them."""
        subset_names = [
            name
            for name in self.subset_names
            if any(result.has_event_scores for result in self.get_results(name))
        ]
        return build_events_table(self, subset_names) if subset_names else None

    def build_table(
        self,
        table_type: str | None = None,
        metrics: Sequence[str] = (),
        costs: Sequence[str] = (),
        include_published: bool = False,
    ) -> Table:
        """Build a table for :func:`format_table`.

        Args:
            table_type: One of ``TABLE_TYPES``. The default is ``datasets`` if any other argument is
                given, and else ``details``.
            metrics: The metrics of a ``datasets``, ``differences`` or ``attributes`` table.
                Defaults to ``metric``.
            costs: Any of ``COST_COLUMNS``, as further columns of a ``datasets`` table.
            include_published: Add rows of published scores to a ``datasets`` table.
        """
        if table_type is None:
            table_type = "datasets" if metrics or costs or include_published else "details"
        _require_choices("table_type", [table_type], TABLE_TYPES)
        _require_choices("metrics", metrics, COMPARABLE_METRICS)
        _require_choices("costs", costs, COST_COLUMNS)
        if (costs or include_published) and table_type != "datasets":
            raise PolypError(f"only the datasets table has costs or published, not {table_type}")
        if metrics and table_type in ("details", "events"):
            raise PolypError(f"the {table_type} table has fixed metrics: use the datasets table")
        metrics = list(dict.fromkeys(metrics)) or [self.metric]
        if table_type == "details":
            return self.details_table
        if table_type == "differences":
            return build_differences_table(self, metrics)
        if table_type == "attributes":
            return build_attributes_table(self, metrics)
        if table_type == "datasets":
            return build_datasets_table(self, metrics, costs, include_published)
        if self.events_table is None:
            raise PolypError(f"there are no event metrics. {self.explain_missing_events()}")
        return self.events_table

    @property
    def has_froc_curves(self) -> bool:
        """Whether any run has an FROC curve on any of ``subset_names``."""
        results = [result for name in self.subset_names for result in self.get_results(name)]
        return any(run.froc for result in results for run in result.run_results)

    def explain_missing_events(self) -> str:
        """State, for each subset, what its event metrics require."""
        reasons = [
            f"{name}: {result.explain_missing_score(EVENT_METRICS[0])}"
            for name in self.subset_names
            for result in self.get_results(name)
        ]
        return ". ".join(dict.fromkeys(reasons))

    def get_results(self, subset_name: str) -> list[PooledResult]:
        """Return the result of each method that was tested on ``subset_name``."""
        return [method.results[subset_name] for method in self.get_methods(subset_name)]

    def get_methods(self, subset_name: str) -> list[Method]:
        """Return the methods that were tested on ``subset_name``."""
        return [method for method in self.methods if subset_name in method.results]

    def get_display_name(self, name: str) -> str:
        """Return the text that stands for a method, subset, metric or attribute ``name``."""
        return self.display_names.get(name, name)

    def get_method_label(self, method: Method) -> str:
        """Return the display name of ``method``, with a warning if its test frames leaked."""
        name = self.get_display_name(method.name)
        return f"{name} (trained on test frames)" if method.has_data_leak else name


def compare_runs(
    paths: Sequence[Path],
    metric: str = "mean_dice",
    baseline: str | None = None,
    subset_names: Sequence[str] = (),
    display_names: Mapping[str, str] | None = None,
) -> Comparison:
    """Read the results of several runs, and group them into methods.

    Args:
        paths: Results files, directories with a ``results.json``, or directories of
            ``experiments``.
        metric: The default metric of the tables.
        baseline: The name or the display name of the method that differences are relative to.
            Defaults to the first one.
        subset_names: The subsets to show, in order. Defaults to all.
        display_names: Replacements for the names of methods, subsets, metrics and attributes.
            If it has all methods, it also sets their order.

    Example:
        >>> comparison = compare_runs([Path("runs/pld"), Path("runs/cma")], metric="dice")
        >>> table = comparison.build_table("datasets", ["dice", "iou"], costs=["parameters"])
        >>> print(format_table(table, "latex"))
    """
    _require_choices("metric", [metric], COMPARABLE_METRICS)
    display_names = display_names or {}
    runs = read_runs(paths)
    methods = build_methods(runs)
    available_subsets = list(dict.fromkeys(name for run in runs for name in run.results))
    _require_choices("subset_names (--sets)", subset_names, available_subsets)
    if display_names:
        _require_choices("display_names (--name)", display_names, _list_known_names(methods))
        ranks = {name: rank for rank, name in enumerate(display_names)}
        # Renaming one of several methods must not change which one is the default baseline.
        if all(method.name in ranks for method in methods):
            methods.sort(key=lambda method: ranks[method.name])

    methods_by_name = {display_names.get(method.name, method.name): method for method in methods}
    if len(methods_by_name) < len(methods):
        raise PolypError(f"display_names gives two methods the same name: {dict(display_names)}")
    methods_by_name = {method.name: method for method in methods} | methods_by_name
    if baseline is not None:
        _require_choices("baseline", [baseline], methods_by_name)
    return Comparison(
        runs=runs,
        methods=methods,
        metric=metric,
        baseline=None if baseline is None else methods_by_name[baseline],
        subset_names=list(dict.fromkeys(subset_names)) or available_subsets,
        display_names=display_names,
    )


def _list_known_names(methods: Sequence[Method]) -> list[str]:
    names = [method.name for method in methods]
    for method in methods:
        for subset_name, result in method.results.items():
            names += [subset_name, *result.attribute_masks]
    return list(dict.fromkeys([*names, *COMPARABLE_METRICS, *COST_COLUMNS]))


def _require_choices(parameter: str, values: Collection[str], choices: Collection[str]) -> None:
    for value in values:
        if value not in choices:
            raise PolypError(f"{parameter} must be one of {', '.join(choices)}, got {value!r}")
