"""Tools that work on parameters and gradients."""

from cygrad.nn.utils._freeze import freeze as freeze
