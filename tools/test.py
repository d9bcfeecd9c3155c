"""``mmseg-polyp test``, where mmseg's users look for it."""

import sys

from mmseg_polyp.cli import main

if __name__ == "__main__":
    sys.exit(main(["test", *sys.argv[1:]]))
