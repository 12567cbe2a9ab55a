"""`python evaluate.py ...` is `marineseg evaluate ...`."""

import sys

from marineseg.cli import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
