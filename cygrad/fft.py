"""Discrete Fourier transforms.

`norm` says which direction is divided by the number of points: "backward" (the default), "forward",
or with "ortho" both by its square root.
"""

from cygrad._api.namespaces import export_all as _export_all
from cygrad._api.windows import fftfreq as fftfreq
from cygrad._api.windows import rfftfreq as rfftfreq
from cygrad._generated.exports_fft import *  # noqa: F403

_export_all(globals())
