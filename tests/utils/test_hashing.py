"""Stored files contain these digests. The expected values were computed with version 0.2.0."""

from pathlib import Path

import torch

from mmseg_polyp.utils import hashing


def test_hash_bytes_and_hash_file_are_stable():
    Path("file").write_bytes(b"mask")
    assert hashing.hash_bytes(b"mask") == "48bf9b4f142ab45cac6f33cf99415bca"
    assert hashing.hash_file(Path("file")) == "48bf9b4f142ab45cac6f33cf99415bca"


def test_hash_values_is_stable():
    assert hashing.hash_values({"b": 1, "a": "é"}, [2.5]) == "fb0373b771646a17"


def test_hash_json_is_stable():
    assert hashing.hash_json({"b": 1, "a": "é"}) == "d73913ef"


def test_hash_weights_is_stable():
    state_dict = {"weight": torch.arange(6.0).reshape(2, 3).T, "count": torch.tensor(7)}
    assert hashing.hash_weights(state_dict) == "75b25f18b22fa19f"


def test_hash_to_fraction_is_stable():
    assert hashing.hash_to_fraction("é1", seed=3) == 0.4369029927681254


def test_hash_to_nonzero_int_is_stable():
    assert hashing.hash_to_nonzero_int("é/1.png") == 584249488


def test_hash_sample_is_stable():
    Path("image").write_bytes(bytes(range(251)) * 40)
    Path("mask").write_bytes(b"mask")
    hashes = hashing.hash_sample(Path("image"), [Path("mask")], "clip", "é", has_mask=True)
    assert hashes == ("d67c656e012738", "b70614a2926a9fb6")
