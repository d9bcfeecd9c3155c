from pathlib import Path

import numpy as np
import pytest
from helpers import generate_frames, run_command, run_failing_command, write_video

from mmseg_polyp import PolypInferencer
from mmseg_polyp.field_of_view import detect_field_of_view
from mmseg_polyp.fileio.images import read_image
from mmseg_polyp.fileio.video_reader import read_video
from mmseg_polyp.visualization import create_thumbnail, draw_heatmap

CELL_HEIGHT, CELL_WIDTH = 248, 228


@pytest.fixture(scope="module")
def video_path(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "a.mp4", generate_frames(9))


def draw_tiles(work_dir, video_path, frame_index):
    """Run ``heatmaps``, and return its tiles without captions as (rows, columns, h, w, 3)."""
    path = Path(f"heatmaps_{frame_index}.png")
    assert run_command("heatmaps", work_dir, video_path, "--out", path, "--frame", frame_index) == 0
    grid = read_image(path)
    column_count = grid.shape[1] // CELL_WIDTH
    cells = grid.reshape(-1, CELL_HEIGHT, column_count, CELL_WIDTH, 3).swapaxes(1, 2)
    return cells[:, :, 20:207, :224]


def test_pld_heatmap_shows_mean_of_fused_features(pld_work_dir, video_path):
    inferencer = PolypInferencer(pld_work_dir, device="cpu")
    mean_features = []
    inferencer.network.head.fusions[-1].register_forward_hook(
        lambda module, inputs, output: mean_features.append(output[0].mean(0).numpy())
    )
    prediction = list(inferencer.predict(video_path))[2]
    heatmap = (mean_features[2] - mean_features[2].min()) / np.ptp(mean_features[2])
    thumbnail = create_thumbnail(prediction.view.extract_tissue(prediction.image), 224)
    expected_tile = draw_heatmap(thumbnail, heatmap).astype(int)

    tiles = draw_tiles(pld_work_dir, video_path, frame_index=2)
    assert tiles.shape[:2] == (2, 4)
    assert np.abs(tiles[1, 2] - expected_tile).mean() < 1
    assert np.abs(tiles[0, 0] - expected_tile).mean() > 10


@pytest.mark.parametrize(
    ("frame_index", "expected_zero_columns"),
    [(0, [2, 3, 4]), (6, [])],  # The first frame has no neighbors.
)
def test_cma_heatmap_is_zero_for_masked_frames(
    cma_work_dir, video_path, frame_index, expected_zero_columns
):
    image = next(read_video(video_path)).image
    thumbnail = create_thumbnail(detect_field_of_view(image).extract_tissue(image), 224)
    zero_tile = draw_heatmap(thumbnail, np.zeros((2, 2)))
    tiles = draw_tiles(cma_work_dir, video_path, frame_index)
    assert tiles.shape[:2] == (4, 6)
    zero_columns = [column for column, tile in enumerate(tiles[1]) if (tile == zero_tile).all()]
    assert zero_columns == expected_zero_columns


def test_heatmaps_rejects_frame_index_out_of_range(pld_work_dir, video_path, capsys):
    arguments = "heatmaps", pld_work_dir, video_path, "--out", "heatmaps.png", "--frame", 9
    assert "must be in [0, 9), got 9" in run_failing_command(capsys, *arguments)
