"""`python train.py ...` is `marineseg train ...`."""

import sys

from marineseg.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
