"""Discrete Fourier transforms.

`norm` says which direction is divided by the number of points: "backward" (the default), "forward",
or with "ortho" both by its square root.
"""

from cygrad._core.dispatch.overriding import make_overridable as _make_overridable
from cygrad._generated.exports_fft import *  # noqa: F403
from cygrad._namespaces import export_all as _export_all
from cygrad._ops.fourier.window_functions import fftfreq as fftfreq
from cygrad._ops.fourier.window_functions import rfftfreq as rfftfreq

_make_overridable(globals())
_export_all(globals())
