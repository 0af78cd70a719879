"""Layers, losses and the functions behind them."""

from cygrad.nn import functional as functional
from cygrad.nn import init as init
from cygrad.nn import utils as utils
from cygrad.nn.modules import *  # noqa: F403
from cygrad.nn.parameter import Buffer as Buffer
from cygrad.nn.parameter import Parameter as Parameter
from cygrad.nn.parameter import UninitializedBuffer as UninitializedBuffer
from cygrad.nn.parameter import UninitializedParameter as UninitializedParameter
