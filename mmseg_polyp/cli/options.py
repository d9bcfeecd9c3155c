"""Arguments that several commands share."""

import argparse
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmseg_polyp.config.lookup import find_config

if TYPE_CHECKING:
    from mmengine import Config

    from mmseg_polyp.checkpoint.model_file import ModelFile
    from mmseg_polyp.inference.inferencer import PolypInferencer


def parse_positive_int(text: str) -> int:
    """Parse a count or a size, as an argparse ``type``."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not positive")
    return int(text)


def parse_fold(text: str) -> tuple[int, int]:
    """Parse ``K/N``, as an argparse ``type``."""
    fold, fold_count = map(parse_positive_int, text.split("/"))
    return fold, fold_count


def add_size_argument(parser: ArgumentParser, help_text: str = "the network's input size") -> None:
    """Add ``--size W H``."""
    parser.add_argument(
        "--size", type=parse_positive_int, nargs=2, metavar=("W", "H"), help=help_text
    )


def add_model_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of a command that loads a model."""
    parser.add_argument(
        "model", type=Path, help="a name from mmseg-polyp models, a model file, or a work directory"
    )
    add_size_argument(parser)
    add_import_argument(parser)


def add_import_argument(parser: ArgumentParser) -> None:
    """Add ``--import``, which ``main`` handles before it runs the command."""
    parser.add_argument(
        "--import",
        dest="imports",
        action="append",
        default=[],
        metavar="MODULE",
        help="a module or a .py file that registers custom components",
    )


def add_runtime_arguments(parser: ArgumentParser) -> None:
    """Add the arguments that :func:`build_inferencer` reads."""
    parser.add_argument("--precision", default="auto", choices=("auto", "float32", "bf16", "fp16"))
    parser.add_argument(
        "--backend", default="auto", choices=("auto", "torch", "openvino", "compile", "cuda-graph")
    )
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")


def add_config_arguments(parser: ArgumentParser) -> None:
    """Add the arguments that override a config."""
    add_import_argument(parser)
    parser.add_argument("--data-root", type=Path, metavar="DATA", help="a directory, or a manifest")
    parser.add_argument("--amp", action="store_true", help="mixed precision, on a GPU or a CPU")
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="override config entries, as in mmseg",
    )


def add_run_arguments(parser: ArgumentParser) -> None:
    """Add the arguments that ``train`` and ``test`` share."""
    parser.add_argument("config", help="a path, or a name from mmseg-polyp configs")
    parser.add_argument("--work-dir", metavar="DIR", help="the directory for logs and results")
    add_config_arguments(parser)
    parser.add_argument(
        "--fold",
        type=parse_fold,
        metavar="K/N",
        help="test on part K of N of the training patients",
    )
    parser.add_argument("--launcher", choices=("none", "pytorch", "slurm", "mpi"))
    parser.add_argument("--local-rank", "--local_rank", default="0", help=argparse.SUPPRESS)


def load_run_config(args: Namespace) -> Config:
    """Load the config that the arguments of :func:`add_run_arguments` describe."""
    # A mistyped name is reported before torch is imported.
    path = find_config(args.config)
    from mmseg_polyp.apis import load_config
    from mmseg_polyp.config.cfg_options import parse_cfg_options
    from mmseg_polyp.config.launch import set_launcher

    cfg = load_config(path, parse_cfg_options(args.cfg_options), args.data_root)
    cfg.work_dir = args.work_dir or cfg.work_dir
    set_launcher(cfg, args.launcher, args.local_rank)
    return cfg


def build_inferencer(
    args: Namespace, model: Path | ModelFile, frames: float, **options: Any
) -> PolypInferencer:
    """Load ``model`` in a process that runs nothing else.

    Args:
        args: The arguments of :func:`add_runtime_arguments` and :func:`add_size_argument`.
        model: The model, or its path.
        frames: The expected number of frames, which determines the default backend.
        **options: Other arguments of ``PolypInferencer``.
    """
    from mmseg_polyp.inference.backends import dedicate_process
    from mmseg_polyp.inference.inferencer import PolypInferencer

    inferencer = PolypInferencer(
        model,
        size=args.size,
        precision=args.precision,
        backend=args.backend,
        device=args.device,
        frames=frames,
        **options,
    )
    dedicate_process(inferencer.runtime)
    return inferencer


def print_progress(message: str) -> None:
    """Print ``message`` immediately, even if stdout is a pipe."""
    print(message, flush=True)
