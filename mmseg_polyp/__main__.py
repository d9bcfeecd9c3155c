"""``python -m mmseg_polyp``, which ``torchrun -m`` needs."""

from mmseg_polyp.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
