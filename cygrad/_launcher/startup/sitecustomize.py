"""Python imports this as it starts, in every process below `python -m cygrad`."""

# Every such process pays for these imports, so there is no pathlib and no cygrad among them.
# ruff: noqa: PTH118, PTH120

import os
import sys
from importlib.machinery import SourceFileLoader

_HERE = os.path.dirname(__file__)
sys.path[:] = [entry for entry in sys.path if entry != _HERE]

# The Python of another environment keeps its own torch.
if os.environ.get("CYGRAD_AS_TORCH") == sys.prefix:
    _finder = type(sys)("_cygrad_finder")
    _finder.__file__ = os.path.join(os.path.dirname(_HERE), "finder.py")
    SourceFileLoader(_finder.__name__, _finder.__file__).exec_module(_finder)
    sys.meta_path.insert(0, _finder.TorchFinder())

# Give way to the sitecustomize that this one hid. If there is none, Python expects the error.
del sys.modules[__name__]
__import__(__name__)
