"""`python -m cygrad`: run a PyTorch script on cygrad, or describe this installation."""

import sys

from cygrad._launcher.command import main

if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
