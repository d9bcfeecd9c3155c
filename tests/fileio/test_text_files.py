from pathlib import Path

import pytest

from mmseg_polyp.errors import DatasetError
from mmseg_polyp.fileio.text_files import read_text

TEXT = "name\r\npólipo\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_read_text_strips_bom_and_preserves_line_endings(encoding):
    Path("a.csv").write_bytes(TEXT.encode(encoding))
    assert read_text(Path("a.csv")) == TEXT


@pytest.mark.parametrize(
    "encoding, location", [("cp1252", "0xf3 in line 2"), ("utf-16", "0xff in line 1")]
)
def test_read_text_rejects_other_encodings(encoding, location):
    Path("a.csv").write_bytes(TEXT.encode(encoding))
    with pytest.raises(DatasetError, match=rf"a\.csv is not UTF-8.*{location}.*save it as UTF-8"):
        read_text(Path("a.csv"), DatasetError)
