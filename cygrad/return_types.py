"""The named tuples that operators with several results return."""

from cygrad._generated.results import *  # noqa: F403
from cygrad._namespaces import export_all as _export_all

_export_all(globals())
