"""Run ``mmseg-polyp train``, at the path where mmseg keeps its own script."""

import sys

from mmseg_polyp.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
