"""`python -m stumpwise` is the command line."""

import sys

from stumpwise.cli import main

sys.exit(main())
