"""Train a model from a config."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace

from .options import add_run_arguments, load_run_config


def add_arguments(parser: ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument("--resume", action="store_true", help="continue from the last checkpoint")
    parser.add_argument(
        "--val-fraction",
        type=float,
        metavar="F",
        help="validate on this fraction of the training data, split by patient",
    )
    parser.add_argument(
        "--cuda-graph",
        action=BooleanOptionalAction,
        help="on a GPU, replay the forward and backward pass as a CUDA graph",
    )


def run(args: Namespace) -> None:
    cfg = load_run_config(args)
    from mmseg_polyp.apis import train_model
    from mmseg_polyp.config.launch import is_rank_zero

    checkpoint_path = train_model(
        cfg,
        resume=args.resume,
        amp=args.amp,
        fold=args.fold,
        val_fraction=args.val_fraction,
        cuda_graph=args.cuda_graph,
    )
    if is_rank_zero(cfg):
        print(f"Last checkpoint: {checkpoint_path}")
