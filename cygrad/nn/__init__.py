"""Layers, losses and the functions behind them."""

# ruff: noqa: F403

from cygrad.nn import functional as functional
from cygrad.nn import init as init
from cygrad.nn import utils as utils
from cygrad.nn.modules.container import *
from cygrad.nn.modules.linear import *
from cygrad.nn.modules.module import *
from cygrad.nn.parameter import Buffer as Buffer
from cygrad.nn.parameter import Parameter as Parameter
from cygrad.nn.parameter import UninitializedBuffer as UninitializedBuffer
from cygrad.nn.parameter import UninitializedParameter as UninitializedParameter
