"""An image is polyp-free only if the source or the user states that."""

from unicodedata import normalize

import pytest

TRIANGLE = [[8, 8], [40, 8], [40, 40]]


@pytest.mark.parametrize(
    ("label", "flags", "options", "expected_mask"),
    [
        (None, {}, {}, "none"),
        (None, {"unusable": True}, {}, ""),
        (None, {"unusable": False}, {}, "none"),
        (None, {}, dict(empty_mask=""), ""),
        ("adenoma", {}, {}, ""),
        ("snare", {"No polyp": True}, {}, "none"),
        ("snare", {}, dict(background_labels=["Snare"]), "none"),
        ("snare", {}, dict(empty_mask="none"), "none"),
        ("polypectomy", {}, dict(background_labels=["polypectomy"]), "none"),
    ],
)
def test_image_without_polyp(label, flags, options, expected_mask, write_labelme, import_frames):
    write_labelme("a", [("polyp", TRIANGLE)])
    write_labelme("b", [(label, TRIANGLE)] if label else [], flags=flags)
    assert import_frames("in", labels=["polyp"], **options)[1].mask == expected_mask


def test_polyp_tag_without_outline_is_weak_positive(write_labelme, import_frames):
    write_labelme("a", [("polyp", TRIANGLE)])
    write_labelme("b", [], flags=dict(polyp=True))
    frame = import_frames("in", empty_mask="none")[1]
    assert (frame.mask, frame.is_weak_positive) == ("", True)


@pytest.mark.parametrize("label", ["polpy", "plyp", "polyps", "polyp_2", "pol\u0443p"])
def test_mistyped_label_is_rejected(label, write_labelme, get_import_error):
    write_labelme("a", [("polyp", TRIANGLE), (label, TRIANGLE)])
    error = get_import_error("in", "--labels", "polyp")
    assert label in error
    assert "--background" in error


def test_spellings_of_one_label_are_merged(write_labelme, import_frames):
    write_labelme("a", [(normalize("NFC", "Pólipo"), TRIANGLE)])
    write_labelme("b", [(normalize("NFD", "pólipo\u00a0"), TRIANGLE)])
    assert all(frame.mask_path for frame in import_frames("in"))


def test_source_without_polyp_needs_confirmation(write_labelme, get_import_error, import_frames):
    write_labelme("a", [])
    assert "--empty polyp-free" in get_import_error("in")
    assert [frame.mask for frame in import_frames("in", empty_mask="none")] == ["none"]


def test_only_used_label_is_not_inferred_as_polyp(write_coco, get_import_error):
    path = write_coco(["a"])
    categories = '"name": "snare"}, {"id": 2, "name": "polyp"'
    path.write_text(path.read_text().replace('"name": "polyp"', categories))
    assert "--labels" in get_import_error(path)
