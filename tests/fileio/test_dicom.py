from fractions import Fraction
from itertools import batched
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from helpers import write_video
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate

from mmseg_polyp.data_index import find_source
from mmseg_polyp.errors import PolypError
from mmseg_polyp.fileio.dicom import read_dicom_image
from mmseg_polyp.fileio.images import encode_image
from mmseg_polyp.fileio.video_reader import TimeRange, count_frames, read_video

IMAGES = [np.full((32, 48, 3), (200, 20 * index, 60), np.uint8) for index in range(6)]
PATIENT_NAME = "Lovelace^Ada"


def write_dicom(name, transfer_syntax, fragments, has_offset_table=False, **tags):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = transfer_syntax
    dataset.update(
        dict(SOPClassUID=uid.SecondaryCaptureImageStorage, SOPInstanceUID="2.25.1", Rows=32)
        | dict(Columns=48, SamplesPerPixel=3, PlanarConfiguration=0, PatientName=PATIENT_NAME)
        | dict(BitsAllocated=8, BitsStored=8, PixelRepresentation=0)
        | dict(PhotometricInterpretation="RGB", NumberOfFrames=len(fragments))
        | tags
    )
    if transfer_syntax.is_compressed:
        dataset.PixelData = encapsulate(fragments, has_bot=has_offset_table)
    elif fragments:
        dataset.PixelData = b"".join(fragments)
    Path(name).parent.mkdir(exist_ok=True)
    dataset.save_as(name, enforce_file_format=True)
    return Path(name)


def write_jpeg_dicom(name="a.dcm", **tags):
    fragments = [encode_image(image, ".jpg") for image in IMAGES]
    tags = dict(PhotometricInterpretation="YBR_FULL_422", FrameTime=40) | tags
    return write_dicom(name, uid.JPEGBaseline8Bit, fragments, **tags)


def write_h264_dicom(container_name, fragment_size=10**6):
    write_video(container_name, IMAGES)
    chunks = batched(Path(container_name).read_bytes(), fragment_size, strict=False)
    fragments = [bytes(chunk) for chunk in chunks]
    return write_dicom("a.dcm", uid.MPEG4HP41F, fragments, NumberOfFrames=6, FrameTime=40)


def assert_images_match(frames, expected_images=IMAGES):
    actual_images = np.array([frame.image for frame in frames], int)
    assert actual_images.shape == np.shape(expected_images)
    assert np.abs(actual_images - expected_images).max() <= 6


@pytest.mark.parametrize("has_offset_table", [False, True])
def test_multi_frame_jpeg_is_read_in_full_and_in_a_time_range(has_offset_table):
    path = write_jpeg_dicom(has_offset_table=has_offset_table)
    assert_images_match(read_video(path))
    time_range = TimeRange(start=0.04, end=0.2, every=2)
    frames = list(read_video(path, time_range))
    assert_images_match(frames, IMAGES[1:5:2])
    assert [frame.frame_index for frame in frames] == [1, 3]
    assert count_frames(path, time_range) == 2


@pytest.mark.parametrize(
    ("tags", "expected_milliseconds"),
    [
        (dict(FrameTime=20), [0, 20, 40, 60, 80, 100]),
        (dict(FrameTime=None, CineRate=10), [0, 100, 200, 300, 400, 500]),
        (dict(FrameTimeVector=[0, 40, 40, 500, 40, 40]), [0, 40, 80, 580, 620, 660]),
    ],
)
def test_frame_times_follow_tags(tags, expected_milliseconds):
    timestamps = [frame.timing.timestamp for frame in read_video(write_jpeg_dicom(**tags))]
    assert timestamps == [Fraction(value, 1000) for value in expected_milliseconds]


@pytest.mark.parametrize("container_name", ["a.mp4", "a.ts"])
@pytest.mark.parametrize("fragment_size", [100, 10**6])
def test_h264_is_read_across_fragments(container_name, fragment_size):
    assert_images_match(read_video(write_h264_dicom(container_name, fragment_size)))


@pytest.mark.parametrize(
    ("transfer_syntax", "encode"),
    [
        (uid.ImplicitVRLittleEndian, np.ndarray.tobytes),
        (uid.DeflatedExplicitVRLittleEndian, np.ndarray.tobytes),
        (uid.JPEGLosslessSV1, lambda image: imagecodecs.jpeg8_encode(image, lossless=True)),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (uid.JPEG2000Lossless, lambda image: imagecodecs.jpeg2k_encode(image, codecformat="j2k")),
    ],
)
def test_lossless_secondary_capture_is_exact(transfer_syntax, encode):
    path = write_dicom("a.dcm", transfer_syntax, [bytes(encode(IMAGES[2]))])
    assert np.array_equal(read_dicom_image(path), IMAGES[2])


def test_inverted_12_bit_grayscale_is_scaled_by_bits_stored():
    pixels = np.full((32, 48), 819, np.uint16)
    tags = dict(SamplesPerPixel=1, BitsAllocated=16, BitsStored=12)
    path = write_dicom(
        "a.dcm",
        uid.ExplicitVRLittleEndian,
        [pixels.tobytes()],
        PhotometricInterpretation="MONOCHROME1",
        **tags,
    )
    assert np.array_equal(read_dicom_image(path), np.full((32, 48, 3), 204))


def test_directory_lists_dicom_files_regardless_of_suffix():
    write_jpeg_dicom("d/1.2.840.264")
    write_jpeg_dicom("d/PAGES", FrameTime=None)
    write_dicom("d/IM1", uid.ExplicitVRLittleEndian, [IMAGES[0].tobytes()])
    write_dicom("d/REPORT", uid.ExplicitVRLittleEndian, [], Rows=None)
    source = find_source("d")
    assert source.skipped_paths == [Path("d/REPORT")]
    frames_by_clip = {clip.name: list(clip.iter_frames()) for clip in source.clips}
    assert [frame.name for frame in frames_by_clip[""]] == ["IM1"]
    assert frames_by_clip["1.2.840.264"][1].timestamp == 0.04
    assert frames_by_clip["PAGES"][1].timestamp is None
    assert_images_match(frames_by_clip["PAGES"])


@pytest.mark.parametrize("frame_count", [3, 9])
def test_wrong_number_of_frames_is_an_error(frame_count):
    with pytest.raises(PolypError, match=r"a\.dcm"):
        list(read_video(write_jpeg_dicom(NumberOfFrames=frame_count)))


@pytest.mark.parametrize("write_file", [write_jpeg_dicom, lambda: write_h264_dicom("a.ts")])
def test_truncated_file_is_an_error_that_names_no_patient(write_file):
    path = write_file()
    content = path.read_bytes()
    for length in range(140, len(content) - 20, len(content) // 25):
        path.write_bytes(content[:length])
        with pytest.raises(PolypError, match=r"a\.dcm") as error:
            for clip in find_source(path).clips:
                list(clip.iter_frames())
        assert "Lovelace" not in str(error.value)


def test_palette_color_is_converted():
    tags = dict(SamplesPerPixel=1, PhotometricInterpretation="PALETTE COLOR")
    for color, value in zip(("Red", "Green", "Blue"), (200, 40, 60), strict=True):
        tags[f"{color}PaletteColorLookupTableDescriptor"] = [2, 0, 16]
        tags[f"{color}PaletteColorLookupTableData"] = np.array([0, value * 257], "<u2").tobytes()
    path = write_dicom("a.dcm", uid.ExplicitVRLittleEndian, [b"\1" * 32 * 48], **tags)
    assert np.array_equal(read_dicom_image(path), IMAGES[2])
