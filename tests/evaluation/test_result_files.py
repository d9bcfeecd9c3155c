from pathlib import Path

import pytest
from comparison_helpers import create_stills, read_csv_records, write_run

from mmseg_polyp.errors import PolypError
from mmseg_polyp.evaluation import compare_runs


def write_test(file_name, split, pred_width=50, weights_hash="latest"):
    results = create_stills([pred_width], split)
    write_run("a", results, path=f"run/{file_name}.json", weights_hash=weights_hash)


def read_selected_score():
    [record] = read_csv_records(compare_runs([Path("run")], "recall").details_table)
    return record["split"], record["recall"]


def test_directory_selects_test_split_of_same_weights():
    write_test("results", "val", 10)
    write_test("results-1", "test", 20, weights_hash="earlier")
    write_test("results-2", "test", 30)
    assert read_selected_score() == ("test", "0.3")


def test_directory_with_only_validation_results_names_that_split():
    write_test("results-1", "val")
    assert read_selected_score() == ("val", "0.5")


def test_directory_with_several_secondary_tests_is_rejected():
    write_test("results", "val")
    write_test("results-1", "test")
    write_test("results-2", "test")
    with pytest.raises(PolypError, match=r"results-1\.json, results-2\.json"):
        read_selected_score()


def test_archived_results_are_not_selected():
    write_test("results-1", "test", weights_hash="earlier")
    with pytest.raises(PolypError, match=r"results-1\.json"):
        read_selected_score()


@pytest.mark.parametrize("paths", [["all"], ["all/a", "all/b"]])
def test_experiment_directories_expand_to_finished_runs(paths, caplog):
    for method in "ab":
        for seed in range(3):
            directory = Path("all", method, f"seed{seed}")
            directory.mkdir(parents=True)
            (directory / "experiment.txt").touch()
            if (method, seed) != ("b", 2):
                write_run(method, create_stills([seed]), seed, directory / "test/results.json")
    methods = compare_runs(paths).methods
    assert [(method.name, len(method.runs)) for method in methods] == [("a", 3), ("b", 2)]
    assert "b/seed2 is unfinished" in caplog.text
