import csv
import re
from operator import itemgetter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmseg_polyp.data_index import FrameRecord, index_dataset, write_manifest
from mmseg_polyp.data_index.records import finalize_records
from mmseg_polyp.errors import DatasetError

MANIFEST = """image,mask,split,set,clip,patient
é/b.png,m/b.png,train,ward,case1_2,
é/a.png,none,train,ward,case1_2,
é/c.png,,test,other,,Ada
"""
SPREADSHEET_VARIANTS = {
    "semicolons": MANIFEST.replace(",", ";"),
    "tabs": MANIFEST.replace(",", "\t"),
    "byte order mark": "\ufeff" + MANIFEST,
    "windows": MANIFEST.replace("/", "\\").replace("\n", "\r\n"),
    "letter case": MANIFEST.replace("image,mask", "Image,MASK")
    .replace("none", "None")
    .replace("test", "TEST"),
    "two spellings of a clip": MANIFEST.replace("none,train,ward,case", "none,train,Ward,Case"),
    "empty rows": MANIFEST.replace("\n", "\n,,,,,\n\n"),
    "title": "sep=;\nOur frames;;\n" + MANIFEST.replace(",", ";"),
    "spaces": MANIFEST.replace(",", " , "),
    "short rows": MANIFEST.replace(",\n", "\n"),
    "R": MANIFEST.replace("other,,Ada", "other,NA,Ada").replace("c.png,,", "c.png,NA,"),
    "merged cells": MANIFEST.replace("case1_2,\n", "case1_2,case1\n", 1),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', MANIFEST).replace(",", ";"),
    "empty columns": MANIFEST.replace("\n", ",,\n"),
}
IDENTIFIERS = (
    st.text("=+-@',;\"aé1 ", min_size=1, max_size=5)
    .map(str.strip)
    .filter(lambda identifier: identifier not in ("", "-"))
)
# Lists of (stem, clip, patient).
IDENTIFIER_ROWS = st.lists(
    st.tuples(IDENTIFIERS, IDENTIFIERS, IDENTIFIERS),
    min_size=1,
    max_size=4,
    unique_by=(itemgetter(0), itemgetter(1)),
)


def index_manifest_text(text, encoding="utf-8"):
    Path("m.csv").write_bytes(text.encode(encoding))
    return index_dataset(Path("m.csv"))


def write_identifier_manifest(rows):
    frames = [
        FrameRecord(
            f"{Path.cwd()}/{stem}.png", "none", "val", "s", clip, patient, is_patient_stated=True
        )
        for stem, clip, patient in rows
    ]
    frames = finalize_records(frames, "")
    write_manifest(Path("m.csv"), frames)
    return frames


def test_rows_become_frame_records(tmp_path):
    mask_path = f"{tmp_path}/m/b.png"
    assert index_manifest_text(MANIFEST).frames == [
        FrameRecord(f"{tmp_path}/é/b.png", mask_path, "train", "ward", "case1_2", "case1", "b"),
        FrameRecord(f"{tmp_path}/é/a.png", "none", "train", "ward", "case1_2", "case1", "a"),
        FrameRecord(f"{tmp_path}/é/c.png", "", "test", "other", "", "Ada", "c"),
    ]


@pytest.mark.parametrize("variant", SPREADSHEET_VARIANTS)
def test_spreadsheet_variant_gives_same_index(variant):
    assert index_manifest_text(SPREADSHEET_VARIANTS[variant]) == index_manifest_text(MANIFEST)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("picture,mask\na.png,b.png", "columns image and mask"),
        ("image,mask\n", "lists no frames"),
        ("image,mask,mask\na,b,c", "two columns named mask"),
        ("image,mask,split\na.png,none,train\nb.png,none,tset", "line 3: split must .* got 'tset'"),
        ("image,mask\na,1.png,none", "line 2: the row has more cells"),
        ('image,mask,notes\na.png,none,"5 mm\nb.png,none,', "line 2: invalid quoting"),
        ("image,mask,clip,patient\na.png,none,1,A\nb.png,none,1,B", "two patients"),
        ("image,mask\n,none", "names no image"),
        ("image,mask\na.png,none\na.png,none", "listed twice"),
        ("image,mask,set\na.png,none,../up", "must be valid relative directory names"),
        ("image,mask\nC:\\data\\a.png,none", "Windows drive"),
    ],
)
def test_invalid_manifest_is_rejected(text, message):
    with pytest.raises(DatasetError, match=message):
        index_manifest_text(text)


def test_non_utf8_manifest_is_rejected():
    with pytest.raises(DatasetError, match="CSV UTF-8"):
        index_manifest_text(MANIFEST, "cp1252")


def test_unknown_column_gives_warning():
    assert "pateint" in index_manifest_text(MANIFEST.replace("patient", "pateint")).warnings[0]


def test_colliding_stems_are_named_by_relative_path():
    frames = index_manifest_text("image,mask,clip\na/1.png,none,\nb/1.png,none,\nc/1.png,none,c")[0]
    assert [frame.name for frame in frames] == ["a/1.png", "b/1.png", "1"]


def test_subset_with_stills_and_clips_is_divided():
    frames = index_manifest_text("image,mask,set,clip\na.png,none,s,\nb.png,none,s,c").frames
    assert [frame.subset for frame in frames] == ["s-stills", "s-clips"]


@given(IDENTIFIER_ROWS)
def test_identifiers_survive_round_trip(rows):
    frames = write_identifier_manifest(rows)
    assert index_dataset(Path("m.csv")).frames == frames


@given(IDENTIFIER_ROWS)
def test_written_cells_are_never_formulas(rows):
    write_identifier_manifest(rows)
    for row in csv.reader(Path("m.csv").read_text().splitlines()):
        assert not any(cell.startswith(("=", "+", "-", "@")) and cell != "-" for cell in row)
