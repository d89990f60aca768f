"""`python -m attx_ros` is `attx`."""

import sys

from attx_ros.cli.main import main

sys.exit(main())
