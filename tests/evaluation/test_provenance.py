import json
from dataclasses import replace

import pytest

from mmseg_polyp.evaluation import ResultsProvenance

MODEL_RECORD = {
    "version": "0.2.0",
    "config": "demo_pld",
    "weights": "0123456789abcdef",
    "iteration": 48,
    "seed": 0,
    "fold": None,
    "recipe": "1111111111111111",
    "training_data": "2222222222222222",
    "data": "3333333333333333",
    "seen": 0,
    "options": {"tta": False, "amp": False, "settings": {"size": [64, 48]}},
    "paths": {"checkpoint": "/run", "data": ["/data"]},
}
SCORING_RECORD = {
    "version": "0.2.0",
    "options": {"protocol": None},
    "paths": {"maps": "/maps", "data": ["/data"]},
}


@pytest.mark.parametrize("record", [MODEL_RECORD, SCORING_RECORD], ids=["model", "scoring"])
def test_record_round_trip_preserves_keys_and_order(record):
    assert json.dumps(ResultsProvenance.from_record(record).to_record()) == json.dumps(record)


def test_diff_names_changed_fields_except_paths():
    stored = ResultsProvenance.from_record(MODEL_RECORD)
    current = replace(stored, seed=1, test_data_hash="4444444444444444", paths={})
    assert stored.diff(current) == ["seed", "test_data_hash"]


def test_diff_treats_tuple_as_equal_to_stored_list():
    stored = ResultsProvenance(options={"size": [64, 48]})
    assert stored.diff(ResultsProvenance(options={"size": (64, 48)})) == []
