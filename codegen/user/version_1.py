"""The names that were built in when version 1 of the format was fixed. Never add to them."""

_NAMES = """
abs acos acosh adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d adaptive_max_pool1d
adaptive_max_pool2d adaptive_max_pool3d add addbmm addcdiv addcmul addmm addmv addr adjoint
affine_grid airy_ai alias all allclose amax amin aminmax angle any arange argmax argmin argsort
argwhere as_strided asin asinh atan atan2 atanh atleast_1d atleast_2d atleast_3d avg_pool1d
avg_pool2d avg_pool3d baddbmm batch_norm bessel_j0 bessel_j1 bessel_y0 bessel_y1 bilinear
binary_cross_entropy binary_cross_entropy_with_logits bincount bit_and bit_not bit_or bit_xor
bitwise_and bitwise_left_shift bitwise_not bitwise_or bitwise_right_shift bitwise_xor block_diag bmm
broadcast_tensors broadcast_to bucketize cartesian_prod cat cdist ceil celu channel_shuffle cholesky
cholesky_inverse cholesky_solve chunk clamp clamp_max clamp_min clone column_stack combinations
complex conj conj_physical constant_pad_nd contiguous conv1d conv2d conv3d conv_transpose1d
conv_transpose2d conv_transpose3d copy_ copysign corrcoef cos cosh cosine_embedding_loss
cosine_similarity count_nonzero cov cross cross_entropy ctc_loss cummax cummin cumprod cumsum
cumulative_trapezoid deg2rad det diag diag_embed diagflat diagonal diagonal_scatter diff digamma
dist div dot dsplit dstack einsum elu embedding embedding_bag empty_like entr eq equal erf erfc
erfcx erfinv exp exp2 expand expand_as expm1 eye fft_fft fft_fft2 fft_fftn fft_fftshift fft_hfft
fft_hfft2 fft_hfftn fft_ifft fft_ifft2 fft_ifftn fft_ifftshift fft_ihfft fft_ihfft2 fft_ihfftn
fft_irfft fft_irfft2 fft_irfftn fft_rfft fft_rfft2 fft_rfftn fill fill_ fill_diagonal_ flatten flip
fliplr flipud float_power floor floor_divide fmax fmin fmod fold frac fractional_max_pool2d
fractional_max_pool3d frexp full_like functional_unfold gather gaussian_nll_loss gcd ge gelu
geometry geqrf glu gradient grid_sample group_norm gt hardshrink hardsigmoid hardswish hardtanh
heaviside hinge_embedding_loss histc histogram hsplit hstack huber_loss hypot i0 i0e i1 i1e igamma
igammac imag index index_add index_add_ index_copy index_copy_ index_fill index_fill_ index_put
index_put_ index_reduce index_select inner instance_norm interpolate inverse isclose isfinite isin
isinf isnan isneginf isposinf isreal istft kl_div kron kthvalue l1_loss layer_norm lcm ldexp le
leaky_relu len lerp lgamma linalg_cholesky linalg_cholesky_ex linalg_cond linalg_cross linalg_det
linalg_diagonal linalg_eig linalg_eigh linalg_eigvals linalg_eigvalsh linalg_householder_product
linalg_inv linalg_inv_ex linalg_ldl_factor linalg_ldl_factor_ex linalg_ldl_solve linalg_lstsq
linalg_lu linalg_lu_factor linalg_lu_factor_ex linalg_lu_solve linalg_matrix_norm linalg_matrix_rank
linalg_multi_dot linalg_norm linalg_pinv linalg_qr linalg_slogdet linalg_solve linalg_solve_ex
linalg_solve_triangular linalg_svd linalg_svdvals linalg_tensorinv linalg_tensorsolve linalg_vander
linalg_vecdot linalg_vector_norm linear local_response_norm log log10 log1p log2 log_ndtr
log_softmax logaddexp logaddexp2 logcumsumexp logdet logical_and logical_not logical_or logical_xor
logit logsigmoid logsumexp lp_pool1d lp_pool2d lp_pool3d lt lu lu_solve lu_unpack
margin_ranking_loss masked_fill masked_scatter masked_select matmul matrix_exp matrix_power max
max_pool1d max_pool2d max_pool3d max_unpool1d max_unpool2d max_unpool3d maximum mean median meshgrid
min minimum mish mm mode modified_bessel_k0 modified_bessel_k1 movedim mse_loss msort mul
multi_margin_loss multilabel_margin_loss multilabel_soft_margin_loss mv mvlgamma nan_to_num nanmean
nanmedian nanquantile nansum narrow narrow_copy ndtr ndtri ne neg nextafter nll_loss nonzero
nonzero_static norm normalize one_hot ones_like orgqr ormqr outer pad pairwise_distance pdist
permute pinverse pixel_shuffle pixel_unshuffle poisson_nll_loss polar polygamma positive pow prelu
prod put qr quantile rad2deg ravel real reciprocal relu remainder renorm repeat repeat_interleave
reshape reshape_as resolve_conj rms_norm roll rot90 round rsqrt rsub scaled_dot_product_attention
scaled_modified_bessel_k0 scaled_modified_bessel_k1 scatter scatter_ scatter_add scatter_add_
scatter_reduce searchsorted select select_scatter selu sgn shapes shift_left shift_right sigmoid
sign signbit silu sin sinc sinh slice slice_scatter slogdet smooth_l1_loss soft_margin_loss softmax
softplus softshrink softsign sort special_gammainc special_gammaincc special_gammaln
special_multigammaln spherical_bessel_j0 split split_with_sizes sqrt square squeeze stack std
std_mean stft sub sum sum_to_size svd t take take_along_dim tan tanh tanhshrink tensor_split
tensordot threshold tile topk trace transpose trapezoid triangular_solve trigamma tril tril_indices
triplet_margin_loss triplet_margin_with_distance_loss triu triu_indices trunc trunc_divide tuple
unbind unflatten unfold unique unique_consecutive unravel_index unsqueeze vander var var_mean vdot
view view_as view_as_complex view_as_real vsplit vstack where xlog1py xlogy zero_ zeros_like zeta
"""
BUILT_IN_NAMES = frozenset(_NAMES.split())
