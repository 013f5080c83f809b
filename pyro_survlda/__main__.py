"""`python -m pyro_survlda`."""

import sys

from pyro_survlda.cli import main

if __name__ == "__main__":
    sys.exit(main())
