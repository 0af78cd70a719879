"""Every layer, container and loss."""

# ruff: noqa: F403

from cygrad._namespaces import export_all as _export_all
from cygrad.nn.modules._attention import *
from cygrad.nn.modules._reshaping import *
from cygrad.nn.modules.activation import *
from cygrad.nn.modules.adaptive import *
from cygrad.nn.modules.batchnorm import *
from cygrad.nn.modules.container import *
from cygrad.nn.modules.conv import *
from cygrad.nn.modules.distance import *
from cygrad.nn.modules.dropout import *
from cygrad.nn.modules.lazy import LazyBatchNorm1d as LazyBatchNorm1d
from cygrad.nn.modules.lazy import LazyBatchNorm2d as LazyBatchNorm2d
from cygrad.nn.modules.lazy import LazyBatchNorm3d as LazyBatchNorm3d
from cygrad.nn.modules.lazy import LazyConv1d as LazyConv1d
from cygrad.nn.modules.lazy import LazyConv2d as LazyConv2d
from cygrad.nn.modules.lazy import LazyConv3d as LazyConv3d
from cygrad.nn.modules.lazy import LazyConvTranspose1d as LazyConvTranspose1d
from cygrad.nn.modules.lazy import LazyConvTranspose2d as LazyConvTranspose2d
from cygrad.nn.modules.lazy import LazyConvTranspose3d as LazyConvTranspose3d
from cygrad.nn.modules.lazy import LazyInstanceNorm1d as LazyInstanceNorm1d
from cygrad.nn.modules.lazy import LazyInstanceNorm2d as LazyInstanceNorm2d
from cygrad.nn.modules.lazy import LazyInstanceNorm3d as LazyInstanceNorm3d
from cygrad.nn.modules.lazy import LazyLinear as LazyLinear
from cygrad.nn.modules.linear import *
from cygrad.nn.modules.loss import *
from cygrad.nn.modules.module import Module as Module
from cygrad.nn.modules.normalization import *
from cygrad.nn.modules.padding import *
from cygrad.nn.modules.pooling import *
from cygrad.nn.modules.rnn import *
from cygrad.nn.modules.sparse import *
from cygrad.nn.modules.transformer import *

_export_all(globals())
