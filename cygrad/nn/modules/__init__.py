"""Every layer, container and loss."""

# ruff: noqa: F403

from cygrad._api.namespaces import export_all as _export_all
from cygrad.nn.modules.activation import *
from cygrad.nn.modules.adaptive import *
from cygrad.nn.modules.attention import *
from cygrad.nn.modules.batchnorm import *
from cygrad.nn.modules.container import *
from cygrad.nn.modules.conv import *
from cygrad.nn.modules.distance import *
from cygrad.nn.modules.dropout import *
from cygrad.nn.modules.lazy import *
from cygrad.nn.modules.linear import *
from cygrad.nn.modules.loss import *
from cygrad.nn.modules.module import *
from cygrad.nn.modules.normalization import *
from cygrad.nn.modules.padding import *
from cygrad.nn.modules.pooling import *
from cygrad.nn.modules.reshaping import *
from cygrad.nn.modules.rnn import *
from cygrad.nn.modules.sparse import *
from cygrad.nn.modules.transformer import *

_export_all(globals())
