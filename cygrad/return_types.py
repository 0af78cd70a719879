"""The named tuples that operators with several results return."""

from cygrad._api.namespaces import export_all as _export_all
from cygrad._generated.results import *  # noqa: F403

_export_all(globals())
