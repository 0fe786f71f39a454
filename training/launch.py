"""For torchrun: `torchrun --nproc-per-node 4 training/launch.py RECIPE --data DIR --out RUN`."""

import sys

from captionlab.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
