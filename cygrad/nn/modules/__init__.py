"""Every layer, container and loss."""

# ruff: noqa: F403

from cygrad.nn.modules.container import *
from cygrad.nn.modules.linear import *
from cygrad.nn.modules.module import *
