"""Train, test and run two small models on generated data, with no download."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from mmseg_polyp.config.loading import load_config
from mmseg_polyp.data_index.sources import find_source
from mmseg_polyp.datasets.synthetic.generation import generate_clips, generate_images
from mmseg_polyp.evaluation.comparison import Comparison, compare_runs
from mmseg_polyp.evaluation.tables import format_score_table
from mmseg_polyp.fileio.outputs import create_output_directory, find_unused_path, write_text
from mmseg_polyp.inference.inferencer import PolypInferencer
from mmseg_polyp.inference.prediction_writer import save_predictions
from mmseg_polyp.visualization.comparison_report import write_comparison_report

from .test import test_model
from .train import train_model

logger = logging.getLogger("mmseg_polyp")


class DemoRun(NamedTuple):
    """A bundled config, the directory of its data, and the subset to draw overlays for."""

    config_name: str
    dataset_name: str
    overlay_subset: str


class DemoOutput(NamedTuple):
    """The output of :func:`run_demo`.

    Attributes:
        directory: Contains ``data/``, the runs ``pld/`` and ``cma/``, and the report.
        comparison: The comparison table of the two runs.
        report_path: The HTML report.
        overlay_directories: The predictions of each run, drawn on its test images.
    """

    directory: Path
    comparison: Comparison
    report_path: Path
    overlay_directories: list[Path]


IMAGE_SIZE = (320, 256)
DEMO_RUNS = {
    "pld": DemoRun("demo_pld", "polyp", "TestDataset"),
    "cma": DemoRun("demo_cma", "SUN-SEG", "TestHardDataset"),
}


def run_demo(
    output_directory: str | Path | None = None, on_progress: Callable[[str], None] = logger.info
) -> DemoOutput:
    """Generate data, then train and test an image model and a video model on it.

    Args:
        output_directory: A new directory. The default is an unused ``work_dirs/demo``.
        on_progress: Called with a message at each stage.

    Example:
        >>> from mmseg_polyp.apis import run_demo
        >>> run_demo("runs/demo", on_progress=print).report_path
    """
    path = Path(output_directory or find_unused_path(Path("work_dirs", "demo")))
    with create_output_directory(path) as directory:
        data_directory = directory / "data"
        on_progress(f"Generating colonoscopy-like images and clips in {data_directory}")
        generate_images(data_directory / "polyp", count=200, size=IMAGE_SIZE)
        generate_clips(data_directory / "SUN-SEG", count=64, length=12, size=IMAGE_SIZE)
        for name, run in DEMO_RUNS.items():
            _run_demo_config(run, data_directory / run.dataset_name, directory / name, on_progress)
        comparison = compare_runs([directory / name / "test" for name in DEMO_RUNS])
        write_comparison_report(directory / "report.html", comparison)
    overlay_directories = [directory / name / "predict" / "overlays" for name in DEMO_RUNS]
    return DemoOutput(directory, comparison, directory / "report.html", overlay_directories)


def _run_demo_config(
    run: DemoRun, data_root: Path, work_dir: Path, on_progress: Callable[[str], None]
) -> None:
    on_progress(f"\nTraining {run.config_name} in {work_dir}")
    cfg = load_config(run.config_name, dict(log_level="ERROR", work_dir=str(work_dir)), data_root)
    train_model(cfg)
    table = format_score_table(test_model(cfg, work_dir, work_dir / "test").subsets)
    on_progress(f"Scores on held-out generated data:\n{table}")
    write_text(work_dir / "scores.txt", f"Scores on generated data\n{table}\n")
    source = find_source(data_root / run.overlay_subset)
    save_predictions(PolypInferencer(work_dir), source, work_dir / "predict")
