"""Runs a command on the stand-in: python -m tests.fake_cann COMMAND..."""

import os
import sys

from tests.fake_cann.build import environment

if len(sys.argv) < 2:
    sys.exit(__doc__)
os.execvpe(sys.argv[1], sys.argv[1:], environment())
