"""The version of PyTorch's API that cygrad follows, and the toolkits that it can use."""

from cygrad.torch_version import __version__ as _followed

__all__ = ["cuda", "debug", "hip", "xpu"]

__version__ = str(_followed)
cuda: str | None = "13.0"  # Every build can use it; `cygrad.cuda.is_available()` says if this can.
debug = False
hip: str | None = None
xpu: str | None = None
