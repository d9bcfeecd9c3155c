"""The tables of ``Comparison.build_table``."""

import numpy as np
import pytest
from comparison_helpers import (
    create_clips,
    create_frame,
    create_stills,
    read_csv_records,
    write_run,
    write_seeds,
)
from helpers import REPOSITORY
from scipy import stats

from mmseg_polyp.errors import PolypError
from mmseg_polyp.evaluation import compare_runs
from mmseg_polyp.evaluation.protocols import aggregate_results
from mmseg_polyp.evaluation.provenance import ModelCost
from mmseg_polyp.evaluation.tables import BoldText, format_table

STORED_RESULTS = [REPOSITORY / f"tests/stored/results-v{version}.json" for version in (1, 2)]


@pytest.fixture
def seeded_paths():
    """Three methods with a mean recall of 0.48, 0.50 and 0.78."""
    offsets = {"base": [0, 1, 2], "near": [0, 3, 6], "far": [30, 31, 32]}
    return [path for name in offsets for path in write_seeds(name, offsets[name])]


@pytest.fixture
def event_paths():
    """``slow`` finds one of two polyps. ``fast`` finds both, and has one false event in 6 s."""
    mask_widths = {"a": [100] * 4 + [0] * 2, "b": [100] * 6}
    pred_widths = {
        "slow": {"a": [0, 0, 90, 90, 0, 0], "b": [0] * 6},
        "fast": {"a": [90] * 6, "b": [90] * 6},
    }
    return [write_run(name, create_clips(pred_widths[name], mask_widths)) for name in pred_widths]


def list_bold_rows(table, column=1):
    return [row[0] for row in table.rows if isinstance(row[column], BoldText)]


@pytest.mark.parametrize(
    "table_format, expected_row",
    [
        ("terminal", "far     0.780 ± 0.010†*"),
        ("markdown", "| far | **0.780 ± 0.010†** |"),
        ("latex", r"far & \textbf{0.780 $\pm$ 0.010$^\dagger$} \\"),
    ],
)
def test_datasets_table_marks_best_and_significant_score(seeded_paths, table_format, expected_row):
    text = format_table(compare_runs(seeded_paths).build_table(metrics=["recall"]), table_format)
    assert expected_row in text.splitlines()
    assert "test split, image protocol, 4 frames" in text


def test_lowest_error_is_best(seeded_paths):
    assert list_bold_rows(compare_runs(seeded_paths).build_table(metrics=["mae"])) == ["far"]


def test_method_trained_on_test_frames_is_not_best(seeded_paths):
    paths = seeded_paths + write_seeds("leaky", [35], leaked_frame_count=1)
    table = compare_runs(paths, "recall").build_table("datasets")
    assert list_bold_rows(table) == ["far"]
    assert "(trained on test frames)" in table.rows[-1][0]


def test_no_score_is_best_if_frames_differ(seeded_paths):
    table = compare_runs([*seeded_paths, write_run("few", create_stills([99]))]).build_table(
        "datasets"
    )
    assert list_bold_rows(table) == []
    assert "(other frames)" in table.footnotes[-1]


def test_csv_has_full_precision():
    paths = write_seeds("a", [0, 1, 3], pred_widths=[10, 11, 13])
    [record] = read_csv_records(compare_runs(paths, "recall").build_table("datasets"))
    assert float(record["set/recall"]) == pytest.approx(0.38 / 3, abs=1e-14)
    assert float(record["set/recall sd"]) == pytest.approx(np.std([0, 0.01, 0.03], ddof=1))


def test_details_csv_keeps_the_released_column_order(seeded_paths):
    header = ",".join(compare_runs(seeded_paths).details_table.csv_rows[0])
    assert header.startswith(
        "set,protocol,frames,run,runs,mean_dice,sd,95% interval,difference,95% interval,"
        "mean_iou,s_measure,weighted_f_measure,mae,dice,false_alarm_rate,split,"
    )


def test_display_names_rename_and_order_methods(seeded_paths):
    names = {"far": "F", "near": "N", "base": "B", "set": "Clinic", "recall": "Recall"}
    table = compare_runs(seeded_paths, "recall", display_names=names).build_table("datasets")
    assert [row[0] for row in table.rows[1:]] == ["F", "N", "B"]
    assert (table.column_groups[1], table.rows[0][1]) == ("Clinic", "Recall")


@pytest.mark.parametrize(
    "options",
    [{"baseline": "typo"}, {"subset_names": ["typo"]}, {"display_names": {"typo": "A"}}],
    ids=lambda options: next(iter(options)),
)
def test_unknown_name_is_rejected(seeded_paths, options):
    with pytest.raises(PolypError, match="got 'typo'"):
        compare_runs(seeded_paths, **options)


def test_differences_from_chosen_baseline_have_holm_corrected_p_values(seeded_paths):
    table = compare_runs(seeded_paths, "recall", baseline="near").build_table("differences")
    base, far = read_csv_records(table)
    assert [float(row["difference"]) for row in (base, far)] == pytest.approx([-0.02, 0.28])
    expected = stats.ttest_ind([30, 31, 32], [0, 3, 6], equal_var=False).pvalue
    assert float(far["p"]) == pytest.approx(expected)
    assert float(far["p (Holm)"]) == pytest.approx(2 * expected)
    assert base["p (Holm)"] == base["p"]


def test_difference_within_seed_variance_is_not_significant():
    """Every image improves, so resampling the images alone would give a significant difference."""
    paths = write_seeds("a", [0, 6]) + write_seeds("b", [4, 10], pred_widths=(31, 41, 54, 62))
    [record] = read_csv_records(compare_runs(paths, "recall").build_table("differences"))
    assert float(record["p"]) > 0.4
    assert record["interval covers"] == "test set, seeds"


@pytest.mark.parametrize(
    "offsets, expected", [([0], "test set only"), ([0, 1], "test set, one method's seeds")]
)
def test_tables_state_that_single_seed_has_no_seed_variance(offsets, expected):
    paths = write_seeds("a", [0]) + write_seeds("b", offsets, pred_widths=(33, 42, 59, 62))
    comparison = compare_runs(paths)
    assert read_csv_records(comparison.details_table)[1]["interval covers"] == expected
    assert "the test set alone" in format_table(comparison.build_table("datasets"), "terminal")


def test_single_patient_logs_why_there_is_no_interval(caplog):
    path = write_run("a", create_stills([10, 20, 30], patient="p"))
    header, row = compare_runs([path]).rows
    assert row[header.index("95% interval")] == "-"
    assert "requires two patients" in caplog.text


def test_undefined_metric_logs_missing_frames(seeded_paths, caplog):
    assert compare_runs(seeded_paths).build_table(metrics=["false_alarm_rate"]).rows[1][1] == "-"
    assert "requires polyp-free frames" in caplog.text


def test_cost_columns_show_stored_costs(caplog):
    paths = write_seeds("a", [0, 1], cost=ModelCost(3_456_789, 2_000_000_000, 31.0, "cpu"))
    costs = ["parameters", "multiply_adds", "frames_per_second"]
    table = compare_runs(paths + write_seeds("b", [0, 1])).build_table(costs=costs)
    assert [row[1:4] for row in table.rows[1:]] == [["3.46", "2.00", "31.0"], ["-"] * 3]
    assert table.csv_rows[1][1] == "3456789"
    assert "b has no parameters" in caplog.text


def test_published_rows_compete_for_best_score():
    path = write_run("a", {"CVC-300": create_stills([20, 30] * 30)})
    table = compare_runs([path]).build_table(include_published=True)
    assert list_bold_rows(table) == ["Polyp-PVT (published)"]


def test_results_of_one_model_on_two_datasets_share_a_row():
    paths = [
        write_run("a", {name: create_stills([width])}, path=f"{name}.json", test_data_hash=name)
        for name, width in {"first": 20, "second": 40}.items()
    ]
    assert compare_runs(paths).build_table(metrics=["recall"]).rows[1:] == [["a", "0.200", "0.400"]]


def test_attributes_table_selects_stills_by_size_and_overlapping_tags():
    frames = [
        create_frame(5, mask_width=10, stem="a", tags=("flat", "nbi")),
        create_frame(90, mask_width=100, stem="b", tags=("flat",)),
        create_frame(0, mask_width=0, stem="c"),
    ]
    path = write_run("a", aggregate_results(frames, "image"))
    table = compare_runs([path], "recall").build_table("attributes")
    assert {row[1]: (row[3], row[5]) for row in table.rows[1:]} == {
        "all": ("3", "0.700"),
        "small object": ("1", "0.500"),
        "large object": ("1", "0.900"),
        "flat": ("2", "0.700"),
        "nbi": ("1", "0.500"),
    }
    assert table.footnotes[-1].startswith("Computed from the masks")


def test_attribute_applies_to_whole_clip_and_clips_have_equal_weight():
    mask_widths = {"moving": [8, 8, 80, 8], "short": [10] * 3, "long": [10] * 9}
    pred_widths = {"moving": [0, 8, 40, 0], "short": [2] * 3, "long": [6] * 9}
    path = write_run("a", create_clips(pred_widths, mask_widths))
    table = compare_runs([path], "recall").build_table("attributes")
    actual = {row[1]: row[5] for row in table.rows[2:]}
    assert actual == {"small object": "0.400", "fast motion": "0.750", "scale variation": "0.750"}


@pytest.mark.parametrize("path", STORED_RESULTS, ids=lambda path: path.name)
@pytest.mark.parametrize("table_type", ["attributes", "events"])
def test_earlier_formats_are_rejected_with_remedy(path, table_type):
    with pytest.raises(PolypError, match="run `test` or `score` again"):
        compare_runs([path]).build_table(table_type)


def test_events_table_has_every_event_metric(event_paths):
    table = compare_runs(event_paths).build_table("events")
    assert [row[2] for row in table.rows] == ["slow", "0.500", "0.500", "1.000", "0.000"]
    assert [row[3] for row in table.rows] == ["fast", "1.000", "1.000", "0.000", "10.000"]
    assert [isinstance(row[3], BoldText) for row in table.rows[1:]] == [True, True, True, False]
    assert "events of at least 0.5 s" in table.footnotes[0]


def test_event_metrics_have_paired_differences(event_paths):
    metrics = ["polyp_sensitivity", "false_events_per_minute"]
    records = read_csv_records(compare_runs(event_paths).build_table("differences", metrics))
    assert [float(record["difference"]) for record in records] == pytest.approx([0.5, 10])
    assert [float(record["p"]) for record in records] == pytest.approx([0.5, 0.5])


def test_event_metrics_of_other_min_duration_get_no_difference():
    clips = {"a": [90] * 4, "b": [90] * 4}
    paths = [write_run(str(tau), create_clips(clips, min_duration=tau)) for tau in (0.5, 1)]
    [record] = read_csv_records(compare_runs(paths, "polyp_sensitivity").build_table("differences"))
    assert record["difference"] == "other min_duration"


def test_events_table_rejects_still_images(seeded_paths):
    with pytest.raises(PolypError, match="require clips"):
        compare_runs(seeded_paths).build_table("events")


def test_maximum_metric_has_a_score_and_states_that_it_has_no_interval(seeded_paths):
    table = compare_runs(seeded_paths, "max_dice").details_table
    assert float(read_csv_records(table)[2]["difference"]) > 0.2
    assert "no interval" in table.footnotes[0]
