"""Tools that work on parameters, gradients and sequences."""

from cygrad.nn.utils import parametrizations, parametrize, rnn, stateless
from cygrad.nn.utils._freeze import freeze, thaw
from cygrad.nn.utils._skip_init import skip_init
from cygrad.nn.utils._weight_norms import (
    remove_spectral_norm,
    remove_weight_norm,
    spectral_norm,
    weight_norm,
)
from cygrad.nn.utils.clip_grad import (
    clip_grad_norm_,
    clip_grad_value_,
    clip_grads_with_norm_,
    get_total_norm,
)
from cygrad.nn.utils.convert_parameters import parameters_to_vector, vector_to_parameters

__all__ = [
    "clip_grad_norm_", "clip_grad_value_", "clip_grads_with_norm_", "freeze", "get_total_norm",
    "parameters_to_vector", "parametrizations", "parametrize", "remove_spectral_norm",
    "remove_weight_norm", "rnn", "skip_init", "spectral_norm", "stateless", "thaw",
    "vector_to_parameters", "weight_norm",
]  # fmt: skip
