"""`python -m hidden_support_ros.cli`, which is how `torchrun` starts the command."""

import sys

from hidden_support_ros.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
