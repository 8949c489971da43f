"""`python -m opsmith`."""

import sys

from opsmith._cli import main

sys.exit(main())
