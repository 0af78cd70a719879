"""A user's own table, as one more shard. `cygrad.load_ops` is the caller."""

from ..builder.errors import BuildError as BuildError
from ..errors import TableError as TableError
from .build import build as build
