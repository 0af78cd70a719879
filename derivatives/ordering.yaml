# == reductions ==

- name: sum(Tensor self, *, dtype? dtype=None) -> Tensor
  doc: Sum of all elements, or along `dim`. Integers are summed as int64.
  kernel: reductions.sum_all
  self: expand(grad, self.shape)
  result: linear
  batch: sum(self, None, dtype=dtype)
  dtypes: all

- name: sum.dim(Tensor self, int[]? dim=None, bool keepdim=False, *, dtype? dtype=None) -> Tensor
  kernel: reductions.sum
  self: reductions.spread(grad, self.shape, dim, keepdim)
  result: linear
  dtypes: all
  batch: along_dims
  samples: &along_dims
    calls: ["x(2, 3, 4), 1", "x(2, 3, 2), (0, -1), keepdim=True", "x(), 0", "x(0, 2), 1"]

- name: sum_to_size(Tensor self, int[] size) -> Tensor
  doc: Sums over the dims that broadcasting from `size` would fill.
  composite: shapes.sum_to_size
  exports: [method]
  samples: {calls: ["x(2, 3, 4), (3, 1)"]}

- name: mean(Tensor self, *, dtype? dtype=None) -> Tensor
  doc: Mean of all elements, or along `dim`.
  kernel: reductions.mean_all
  self: expand(grad / reductions.count(self.shape, None), self.shape)
  result: linear
  batch: mean(self, None, dtype=dtype)
  dtypes: all
  samples: &whole {calls: ["x(3, 4)", "x()"]}

- name: mean.dim(Tensor self, int[]? dim=None, bool keepdim=False, *, dtype? dtype=None) -> Tensor
  kernel: reductions.mean
  self: reductions.spread(grad / reductions.count(self.shape, dim), self.shape, dim, keepdim)
  result: linear
  dtypes: all
  batch: along_dims
  samples: *along_dims

- name: prod(Tensor self, *, dtype? dtype=None) -> Tensor
  doc: Product of all elements, or along `dim`. Its derivatives are exact with zeros.
  kernel: reductions.prod(self, None, False, dtype)
  self: extremes_and_products.prod_backward(grad, self, None, False)
  batch: prod(reshape(self, -1), 0, dtype=dtype)
  dtypes: all
  samples: {calls: ["x(2, 3)", "x()", "x(0)", "x(5) * mask(5)"]}

- name: prod.dim(Tensor self, int dim, bool keepdim=False, *, dtype? dtype=None) -> Tensor
  kernel: reductions.prod
  self: extremes_and_products.prod_backward(grad, self, dim, keepdim)
  dtypes: all
  batch: along_dims
  samples: &along_dim {calls: ["x(3, 5), 1", "x(2, 3, 2), -2, True", "x(), 0", "x(0, 2), 1"]}

- name: _products_of_others(Tensor self, Tensor? weight, int dim) -> Tensor
  primitive: products_of_others
  allocate: self.new_empty(self.shape)
  composite: extremes_and_products.products_by_tree
  dtypes: [float, complex]
  samples: {calls: ["x(3, 5), x(3, 1), 1", "x(3, 2), None, 0"]}

- name: amax(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor
  doc: Largest value along dims. Ties share the gradient.
  kernel: reductions.amax
  self: extremes_and_products.extreme_backward(grad, self, result, dim, keepdim)
  batch: along_dims
  samples: *along_dims

- name: amin(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor
  doc: Smallest value along dims. Ties share the gradient.
  kernel: reductions.amin
  self: extremes_and_products.extreme_backward(grad, self, result, dim, keepdim)
  batch: along_dims
  samples: *along_dims

- name: max(Tensor self) -> Tensor
  doc: Largest element, where ties share the gradient. Along `dim`, the first largest and its
    index. With a second tensor, `maximum`.
  kernel: reductions.amax
  self: extremes_and_products.extreme_backward(grad, self, result, (), False)
  batch: amax(self)
  node: MaxBackward1
  samples: *whole

- name: max.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)
  kernel: reductions.max_along
  self: sorting.picked_backward(grad, indices, self.shape, dim, keepdim)
  node: MaxBackward0
  batch: along_dims
  samples: *along_dim

- name: max.other(Tensor self, Tensor other) -> Tensor
  composite: maximum(self, other)
  dtypes: [bool, int, float]

- name: min(Tensor self) -> Tensor
  doc: Smallest element, where ties share the gradient. Along `dim`, the first smallest and its
    index. With a second tensor, `minimum`.
  kernel: reductions.amin
  self: extremes_and_products.extreme_backward(grad, self, result, (), False)
  batch: amin(self)
  node: MinBackward1
  samples: *whole

- name: min.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)
  kernel: reductions.min_along
  self: sorting.picked_backward(grad, indices, self.shape, dim, keepdim)
  node: MinBackward0
  batch: along_dims
  samples: *along_dim

- name: min.other(Tensor self, Tensor other) -> Tensor
  composite: minimum(self, other)
  dtypes: [bool, int, float]

- name: argmax(Tensor self, int? dim=None, bool keepdim=False) -> Tensor
  doc: Index of the first largest value along `dim`, or in the flattened tensor.
  kernel: extremes_and_products.position_of_extreme(self, dim, keepdim, True)
  differentiable: false
  batch: composed
  dtypes: [int, float]
  samples: *along_dim

- name: argmin(Tensor self, int? dim=None, bool keepdim=False) -> Tensor
  doc: Index of the first smallest value along `dim`, or in the flattened tensor.
  kernel: extremes_and_products.position_of_extreme(self, dim, keepdim, False)
  differentiable: false
  batch: composed
  dtypes: [int, float]
  samples: *along_dim

- name: all(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor
  doc: Whether every value is nonzero.
  kernel: extremes_and_products.truth(self, dim, keepdim, True)
  differentiable: false
  batch: composed
  dtypes: all
  samples: *along_dims

- name: any(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor
  doc: Whether some value is nonzero.
  kernel: extremes_and_products.truth(self, dim, keepdim, False)
  differentiable: false
  batch: composed
  dtypes: all
  samples: *along_dims

- name: var(Tensor self, int[]? dim=None, bool? unbiased=None, bool keepdim=False, *, float? correction=None) -> Tensor
  doc: Variance. The sum of squares is divided by the count less `correction`, which is 1 unless
    `unbiased` is false.
  composite: >-
    _var(self, () if dim is None else dim, variance.correction_of(unbiased, correction), keepdim)
  samples: &spread {calls: ["x(3, 4)", "x(3, 4), 1, False, True", "x(2, 3, 2), (0, 2), correction=2"]}

- name: var.all(Tensor self, bool unbiased) -> Tensor
  composite: var(self, None, unbiased)
  samples: {calls: ["x(3, 4), False"]}

- name: _var(Tensor self, int[] dim, float correction, bool keepdim) -> Tensor
  primitive: var
  allocate: reductions.unset_result(self, dim, keepdim)
  kernel: variance.spread_of(self, dim, correction, keepdim, False)
  self: _variance_backward(grad, self, dim, correction, keepdim, False)
  batch: along_dims
  dtypes: [float, complex]
  samples: {calls: ["x(3, 4), 1, 1, False"]}

- name: std(Tensor self, int[]? dim=None, bool? unbiased=None, bool keepdim=False, *, float? correction=None) -> Tensor
  doc: Square root of `var`. Its gradient is zero where all values are equal.
  composite: >-
    _std(self, () if dim is None else dim, variance.correction_of(unbiased, correction), keepdim)
  samples: *spread

- name: std.all(Tensor self, bool unbiased) -> Tensor
  composite: std(self, None, unbiased)
  samples: {calls: ["x(3, 4), False"]}

- name: _std(Tensor self, int[] dim, float correction, bool keepdim) -> Tensor
  primitive: std
  allocate: reductions.unset_result(self, dim, keepdim)
  kernel: variance.spread_of(self, dim, correction, keepdim, True)
  self: _variance_backward(grad, self, dim, correction, keepdim, True)
  batch: along_dims
  dtypes: [float, complex]
  samples: {calls: ["x(3, 4), 1, 1, False"]}

- name: _variance_backward(Tensor incoming, Tensor self, int[] dim, float correction, bool keepdim, bool root) -> Tensor
  primitive: variance_backward
  allocate: self.new_empty(self.shape)
  composite: variance.variance_backward
  dtypes: [float]
  samples: {calls: ["x(3), x(3, 4), 1, 1, False, False", "x(1, 2), x(4, 2), 0, 0, True, True"]}

- name: logsumexp(Tensor self, int[] dim, bool keepdim=False) -> Tensor
  doc: "`log(sum(exp(self)))` without overflow. Terms of -inf get no gradient."
  primitive: logsumexp
  allocate: reductions.unset_result(self, dim, keepdim)
  kernel: log_sums.logsumexp
  self: _logsumexp_backward(grad, self, result, dim, keepdim)
  batch: along_dims
  dtypes: all
  exports: [function, method, special]
  samples: *along_dims

# An entry that needs the true result of another has no samples. That one's gradient checks it.
- name: _logsumexp_backward(Tensor incoming, Tensor self, Tensor output, int[] dim, bool keepdim) -> Tensor
  primitive: logsumexp_backward
  allocate: self.new_empty(self.shape)
  composite: log_sums.logsumexp_backward
  samples: {calls: []}

- name: norm(Tensor self, object p="fro", int[]? dim=None, bool keepdim=False, *, dtype? dtype=None) -> Tensor
  doc: The vector norm of order `p` over dims, whose gradient at zero is zero, or with `"nuc"` the
    nuclear norm.
  composite: >-
    linalg_norm(self, p, dim, keepdim, dtype=dtype) if p == "nuc"
    else norms.norm(self, p, dim, keepdim, dtype)
  samples: {calls: ["x(3, 4)", "x(3, 4), 1, 0, True"]}

- name: _vector_norm(Tensor self, float ord, int[] dim, bool keepdim) -> Tensor
  primitive: vector_norm
  allocate: reductions.unset_result(self, dim, keepdim)
  kernel: norms.vector_norm
  self: _vector_norm_backward(grad, self, result, ord, dim, keepdim)
  batch: along_dims
  dtypes: [float, complex]
  node: LinalgVectorNormBackward0
  samples:
    domain: nonzero
    calls:
      - x(3, 4), 2, 1, False
      - x(3, 4), 1, (), True
      - x(3, 4), 2.5, 0, False
      - x(3), -1, 0, False
      - x(3, 4), inf, 1, False
      - x(3), 0, 0, False

- name: _vector_norm_backward(Tensor incoming, Tensor self, Tensor output, float ord, int[] dim, bool keepdim) -> Tensor
  primitive: vector_norm_backward
  allocate: self.new_empty(self.shape)
  composite: norms.vector_norm_backward
  samples: {calls: []}

- name: cumsum(Tensor self, int dim, *, dtype? dtype=None) -> Tensor
  doc: Running sum along `dim`.
  kernel: _running_sums(scans.accumulated_as(self, dtype), dim, False)
  self: _running_sums(grad, dim, True)
  result: linear
  batch: along_dims
  inplace: true
  dtypes: all
  samples: &scan {calls: ["x(3, 4), 1", "x(2, 3, 2), -3", "x(), 0", "x(0, 2), 0"]}

- name: _running_sums(Tensor self, int dim, bool backwards) -> Tensor
  primitive: running_sums
  allocate: self.new_empty(self.shape)
  kernel: scans.running(self, dim, "cumsum", backwards)
  self: _running_sums(grad, dim, not backwards)
  result: linear
  batch: along_dims
  dtypes: all
  samples: {calls: ["x(3, 4), 1, False", "x(3, 2), 0, True"]}

- name: softmax(Tensor self, int dim, dtype? dtype=None) -> Tensor
  doc: "`exp(self)`, scaled to sum to 1 along `dim`."
  composite: _softmax(self if dtype is None else self.to(dtype), dim)
  dtypes: [float]
  exports: [function, method, special]
  samples: *scan

- name: _softmax(Tensor self, int dim) -> Tensor
  kernel: reductions.softmax(self, dim, False)
  self: _softmax_backward(grad, result, dim)
  result: _softmax_backward(self_t, result, dim)
  dtypes: [float]
  batch: along_dims
  samples: *scan

- name: _softmax_backward(Tensor incoming, Tensor output, int dim) -> Tensor
  kernel: reductions.softmax_backward(incoming, output, dim, False)
  incoming: _softmax_backward(grad, output, dim)
  output: >-
    grad * (incoming - sum(incoming * output, dim, True)) - incoming * sum(grad * output, dim, True)
  dtypes: [float]
  batch: along_dims
  samples: &softmax_gradient {calls: ["x(3, 4), x(3, 4), 0", "x(), x(), 0"]}

- name: log_softmax(Tensor self, int dim, dtype? dtype=None) -> Tensor
  doc: Logarithm of `softmax`, without overflow.
  composite: _wide_log_softmax(self if dtype is None else self.to(dtype), dim)
  dtypes: [float]
  exports: [function, method, special]
  samples: *scan

# The gradient exponentiates the result, of which float16 keeps too few places.
- name: _wide_log_softmax(Tensor self, int dim) -> Tensor
  composite: _log_softmax(self, dim)
  widens: true
  dtypes: [float]
  samples: *scan

- name: _log_softmax(Tensor self, int dim) -> Tensor
  kernel: reductions.softmax(self, dim, True)
  self: _log_softmax_backward(grad, result, dim)
  result: self_t - sum(self_t * exp(result), dim, True)
  dtypes: [float]
  batch: along_dims
  samples: *scan

- name: _log_softmax_backward(Tensor incoming, Tensor output, int dim) -> Tensor
  kernel: reductions.softmax_backward(incoming, output, dim, True)
  incoming: grad - sum(grad * exp(output), dim, True)
  output: -grad * exp(output) * sum(incoming, dim, True)
  dtypes: [float]
  batch: along_dims
  samples: *softmax_gradient

# == statistics ==

- name: nansum(Tensor self, int[]? dim=None, bool keepdim=False, *, dtype? dtype=None) -> Tensor
  doc: "`sum`, with NaN counted as zero."
  composite: sum(where(isnan(self), False, self), dim, keepdim, dtype=dtype)
  samples: *along_dims

- name: nanmean(Tensor self, int[]? dim=None, bool keepdim=False, *, dtype? dtype=None) -> Tensor
  doc: Mean of the values that are not NaN.
  composite: covariance.nanmean
  samples: *along_dims

- name: count_nonzero(Tensor self, int[]? dim=None) -> Tensor
  doc: How many values are not zero.
  composite: sum(self != 0, dim)
  samples: {calls: ["x(3, 4) * mask(3, 4)", "x(3, 4) * mask(3, 4), 1"]}

- name: aminmax(Tensor self, *, int? dim=None, bool keepdim=False) -> (Tensor min, Tensor max)
  doc: "`amin` and `amax` together."
  composite: (amin(self, dim, keepdim), amax(self, dim, keepdim))
  dtypes: [bool, int, float]
  samples: {calls: ["x(3, 4)", "x(3, 4), dim=1, keepdim=True"]}

- name: var_mean(Tensor self, int[]? dim=None, bool? unbiased=None, bool keepdim=False, *, float? correction=None) -> Tensor[]
  doc: "`var` and `mean` together."
  composite: >-
    tuple(_var_mean(self, () if dim is None else dim, variance.correction_of(unbiased, correction), keepdim))
  exports: [function]
  samples: *spread

- name: var_mean.all(Tensor self, bool unbiased) -> Tensor[]
  composite: var_mean(self, None, unbiased)
  exports: [function]
  samples: {calls: ["x(3, 4), False"]}

- name: _var_mean(Tensor self, int[] dim, float correction, bool keepdim) -> (Tensor var, Tensor mean)
  primitive: var_mean
  allocate: (reductions.unset_result(self, dim, keepdim), reductions.unset_result(self, dim, keepdim))
  kernel: variance.with_mean(self, dim, correction, keepdim, False)
  self: variance.with_mean_backward(given, self, dim, correction, keepdim, False)
  batch: along_dims
  dtypes: [float, complex]
  samples: {calls: ["x(3, 4), 1, 1, False", "x(2, 3), (), 0, True"]}

- name: std_mean(Tensor self, int[]? dim=None, bool? unbiased=None, bool keepdim=False, *, float? correction=None) -> Tensor[]
  doc: "`std` and `mean` together."
  composite: >-
    tuple(_std_mean(self, () if dim is None else dim, variance.correction_of(unbiased, correction), keepdim))
  exports: [function]
  samples: *spread

- name: std_mean.all(Tensor self, bool unbiased) -> Tensor[]
  composite: std_mean(self, None, unbiased)
  exports: [function]
  samples: {calls: ["x(3, 4), False"]}

- name: _std_mean(Tensor self, int[] dim, float correction, bool keepdim) -> (Tensor std, Tensor mean)
  primitive: std_mean
  allocate: (reductions.unset_result(self, dim, keepdim), reductions.unset_result(self, dim, keepdim))
  kernel: variance.with_mean(self, dim, correction, keepdim, True)
  self: variance.with_mean_backward(given, self, dim, correction, keepdim, True)
  batch: along_dims
  dtypes: [float, complex]
  samples: {calls: ["x(3, 4), 1, 1, False", "x(2, 3), (), 0, True"]}

- name: _scaled_difference(Tensor self, Tensor other, Tensor factor) -> Tensor
  pointwise: (self - other) * factor
  self: grad * conj(factor)
  other: -grad * conj(factor)
  factor: grad * conj(self - other)
  dtypes: [float, complex]
  inplace: false

- name: _squared_ratio(Tensor self, Tensor unit) -> Tensor
  pointwise: _squared_abs(self / unit)
  differentiable: false
  dtypes: [float, complex]
  returns: real
  inplace: false
  samples: {domain: nonzero}

- name: _leading_power(Tensor self, float limit) -> Tensor
  pointwise: where(isfinite(self) & (self > 0), exp2(clamp(floor(log2(self)), -limit, limit)), 1)
  differentiable: false
  inplace: false
  samples: {domain: positive, calls: ["x(3), 126.0"]}

- name: trace(Tensor self) -> Tensor
  doc: Sum of a matrix's diagonal.
  composite: triangles.trace
  samples: {calls: ["x(3, 4)"]}

- name: cov(Tensor self, *, int correction=1, Tensor? fweights=None, Tensor? aweights=None) -> Tensor
  doc: Covariances between rows. `fweights` counts each column, and `aweights` weighs it.
  composite: covariance.cov
  samples:
    calls:
      - x(2, 4)
      - x(4), correction=0, fweights=fixed(index(3, 4) + 1)

- name: _mean_products(Tensor self, Tensor other, float count) -> Tensor
  kernel: covariance.mean_products
  self: (grad / count) @ other
  other: (grad.mH / count) @ self
  batch: composed
  dtypes: [float, complex]
  widens: true
  samples: {calls: ["x(2, 4), x(2, 4), 3"]}

# Either unit alone could take the result out of range, but not if the other makes up for it.
- name: _in_two_units(Tensor self, Tensor first, Tensor second) -> Tensor
  pointwise: where((abs(first) > 1) == (abs(second) > 1), self * first * second, self * (first * second))
  differentiable: false
  dtypes: [float, complex]
  inplace: false

- name: corrcoef(Tensor self) -> Tensor
  doc: Pearson's correlations between rows.
  composite: covariance.corrcoef
  widens: true
  samples: {calls: ["x(2, 4)"]}

- name: dist(Tensor self, Tensor other, float p=2) -> Tensor
  doc: The norm of order `p` of the difference.
  composite: norm(self - other, p)
  widens: true
  samples: {calls: ["x(3, 2), x(2)", "x(3), x(3), 3"]}

- name: cdist(Tensor x1, Tensor x2, float p=2, str compute_mode="use_mm_for_euclid_dist_if_necessary") -> Tensor
  doc: Distances of order `p` between all rows of two matrices. The gradient at zero is zero.
  composite: cdist_pdist.cdist
  dtypes: [float]
  exports: [function]
  samples: {calls: ["x(2, 2, 3), x(2, 3)"]}

- name: _cdist(Tensor x1, Tensor x2, float p, bool by_product) -> Tensor
  primitive: cdist
  allocate: cdist_pdist.unset_square(x1, x2)
  kernel: cdist_pdist.distances
  x1, x2: cdist_pdist.cdist_backward(grad, x1, x2, result, p, by_product, *wanted)
  batch: leading
  dtypes: [float]
  samples: {calls: ["x(2, 2, 3), x(2, 1, 3), 2, True", "x(2, 2), x(3, 2), 3, False"]}

- name: _checked_distances(Tensor squares, Tensor x1, Tensor x2, Tensor lengths) -> Tensor
  primitive: checked_distances
  allocate: squares.new_empty(squares.shape)
  kernel: cdist_pdist.checked_distances
  differentiable: false
  widens: true
  batch: leading
  dtypes: [float]
  samples: {calls: ["x(3, 4), x(3, 2), x(4, 2), x(3, 1, domain='positive')"]}

- name: _cdist_backward(Tensor incoming, Tensor x1, Tensor x2, Tensor output, float p, bool of_x2) -> Tensor
  primitive: cdist_backward
  allocate: x1.new_empty(x2.shape if of_x2 else x1.shape)
  composite: cdist_pdist.distances_backward
  samples: {calls: []}

- name: pdist(Tensor self, float p=2) -> Tensor
  doc: The distance from each row to each later one.
  composite: cdist_pdist.pdist
  dtypes: [float]
  exports: [function, functional]
  samples: {calls: ["x(3, 2)"]}

- name: _pdist(Tensor self, float p) -> Tensor
  primitive: pdist
  allocate: cdist_pdist.unset_condensed(self)
  kernel: cdist_pdist.condensed
  self: _pdist_backward(grad, self, result, p)
  batch: leading
  dtypes: [float]
  widens: true
  samples: {calls: ["x(4, 2), 2", "x(2, 3, 2), 3", "x(1, 2), 2"]}

- name: _pdist_backward(Tensor incoming, Tensor self, Tensor output, float p) -> Tensor
  primitive: pdist_backward
  allocate: self.new_empty(self.shape)
  composite: cdist_pdist.condensed_backward
  samples: {calls: []}

- name: renorm(Tensor self, float p, int dim, float maxnorm) -> Tensor
  doc: Scales down each slice of `dim` whose norm exceeds `maxnorm`.
  composite: norms.renorm
  widens: true
  inplace: true
  dtypes: [float, complex]
  samples: {calls: ["x(3, 2), 2, 0, 1.0"]}

- name: diff(Tensor self, int n=1, int dim=-1, Tensor? prepend=None, Tensor? append=None) -> Tensor
  doc: Differences between neighbours along `dim`, taken `n` times.
  composite: differences.diff
  widens: true
  samples: {calls: ["x(2, 4)", "x(2, 2), 2, 0, x(1, 2), x(1, 2)"]}

- name: gradient(Tensor self, *, object spacing=None, int[]? dim=None, int edge_order=1) -> Tensor[]
  doc: Slopes along each dim, from central differences. A spacing is a step or a vector of
    coordinates.
  composite: differences.gradient
  widens: true
  exports: [function]
  samples: {calls: ["x(2, 3)", "x(7), spacing=0.5, edge_order=2"]}

- name: trapezoid(Tensor y, Tensor? x=None, *, Scalar? dx=None, int dim=-1) -> Tensor
  doc: Integral along `dim` by the trapezoid rule, at the points `x` or with the step `dx`.
  composite: sum(differences.trapezoids(y, x, dx, dim), dim % y.ndim - y.ndim)
  widens: true
  exports: [function]
  aliases: [trapz]
  samples: &trapezoid {calls: ["x(2, 3), dx=0.5", "x(3, 2), x(3), dim=0"]}

- name: cumulative_trapezoid(Tensor y, Tensor? x=None, *, Scalar? dx=None, int dim=-1) -> Tensor
  doc: "`trapezoid` up to each point after the first."
  composite: cumsum(differences.trapezoids(y, x, dx, dim), dim % y.ndim - y.ndim)
  widens: true
  exports: [function]
  samples: *trapezoid

- name: bincount(Tensor self, Tensor? weights=None, int minlength=0) -> Tensor
  doc: How often each integer from zero occurs, or the sum of its weights.
  composite: histograms.bincount
  dtypes: [int]
  samples: {calls: ["fixed(index(4, 6))"]}

- name: _bin_counts(Tensor self, int minlength) -> Tensor
  kernel: histograms.bin_counts
  differentiable: false
  batch: never
  dtypes: [int]
  samples: {calls: ["index(4, 6), 5"]}

- name: histc(Tensor self, int bins=100, float min=0, float max=0) -> Tensor
  doc: Counts in equal bins from `min` to `max`, or over the data's range if those are equal.
  primitive: histc
  allocate: histograms.unset_counts(self, bins)
  raises: true
  kernel: histograms.histc
  differentiable: false
  dtypes: [int, float]
  batch: loop
  samples: {calls: ["x(3, 4), 3", "x(6), 2, -1, 1"]}

- name: histogram(Tensor self, int bins=100, *, object range=None, Tensor? weight=None, bool density=False) -> (Tensor hist, Tensor bin_edges)
  doc: Counts, or sums of weights, in so many equal bins or between the given edges.
  composite: histograms.histogram(self, _even_edges(self, bins, range), weight, density)
  dtypes: [float]
  samples: {calls: ["x(6), 3, range=(-1, 1)"]}

- name: histogram.edges(Tensor self, Tensor bins, *, Tensor? weight=None, bool density=False) -> (Tensor hist, Tensor bin_edges)
  composite: histograms.histogram(self, bins.detach().clone(), weight, density)
  dtypes: [float]
  samples: {calls: ["x(6), fixed(x(3).detach().sort().values)"]}

- name: _sums_between(Tensor self, Tensor edges, Tensor? weight) -> Tensor
  primitive: histogram
  allocate: histograms.unset_sums(edges)
  kernel: histograms.sums_between
  self: non_differentiable
  edges: non_differentiable
  weight: histograms.weight_backward(grad, self, edges)
  batch: composed
  dtypes: [bool, int, float]
  samples: {calls: ["fixed(x(6)), fixed(x(3).detach().sort().values), x(6)"]}

- name: _even_edges(Tensor self, int bins, object range) -> Tensor
  kernel: histograms.even_edges
  differentiable: false
  dtypes: [float]
  batch: loop
  samples: {calls: ["x(6), 3, None"]}

# == sorting ==

- name: sort(Tensor self, int dim=-1, bool descending=False, *, bool? stable=None) -> (Tensor values, Tensor indices)
  doc: Values in order along `dim`, and where each was. It is always stable, and NaN is largest.
  kernel: sorting.sort(self, dim, descending)
  self: sorting.picked_backward(grad, indices, self.shape, dim, True)
  batch: composed
  samples: &ordering {calls: ["x(3, 4)", "x(3, 2), 0, True", "x()", "x(0, 2)"]}

- name: argsort(Tensor self, int dim=-1, bool descending=False, *, bool stable=False) -> Tensor
  doc: The indices that `sort` gives.
  composite: _argsort(self, dim, descending)
  dtypes: [bool, int, float]
  samples: *ordering

- name: _argsort(Tensor self, int dim, bool descending) -> Tensor
  primitive: short_argsort
  allocate: sorting.unset_positions(self, dim)
  kernel: sorting.argsort
  differentiable: false
  batch: along_dims
  samples: {calls: ["x(3, 4), 0, True"]}

- name: _sorted_rows(Tensor self) -> Tensor
  kernel: sorting.sorted_rows
  differentiable: false
  batch: leading
  samples: {calls: ["x(3, 4)"]}

- name: msort(Tensor self) -> Tensor
  doc: Values in order along dim 0.
  composite: sort(self, 0).values
  dtypes: [bool, int, float]

- name: topk(Tensor self, int k, int dim=-1, bool largest=True, bool sorted=True) -> (Tensor values, Tensor indices)
  doc: The `k` largest or smallest values along `dim`, and their indices. They are always sorted.
  kernel: selection.topk(self, k, dim, largest)
  self: sorting.picked_backward(grad, indices, self.shape, dim, True)
  batch: composed
  dtypes: [int, float]
  samples: {calls: ["x(2, 5), 2", "x(3, 2), 1, 0, False", "x(), 1", "x(3), 0"]}

- name: _top_positions(Tensor self, int k, int dim, bool largest) -> Tensor
  primitive: top_positions
  allocate: sorting.unset_positions(self, dim, k)
  kernel: selection.top_positions
  differentiable: false
  batch: along_dims
  samples: {calls: ["x(3, 4), 1, 0, True", "x(2, 5), 3, 1, False"]}

- name: kthvalue(Tensor self, int k, int dim=-1, bool keepdim=False) -> (Tensor values, Tensor indices)
  doc: The `k`-th smallest value along `dim`, counted from 1, and its index.
  kernel: selection.kthvalue
  self: sorting.picked_backward(grad, indices, self.shape, dim, keepdim)
  batch: composed
  dtypes: [int, float]
  samples: {calls: ["x(2, 5), 2", "x(3, 2), 3, 0, True", "x(), 1"]}

- name: _rank_positions(Tensor self, int? rank, int dim, bool skip_nan) -> Tensor
  primitive: rank_positions
  allocate: sorting.unset_positions(self, dim, 1)
  kernel: selection.rank_positions
  differentiable: false
  batch: along_dims
  samples: {calls: ["x(3, 4), 1, 0, False", "x(2, 5), None, 1, True"]}

- name: median(Tensor self) -> Tensor
  doc: The middle element, or the lower of two, where ties share the gradient. Along `dim`, also its
    index.
  kernel: selection.median(self, False)
  self: extremes_and_products.extreme_backward(grad, self, result, (), False)
  batch: selection.median_by_rank(self, False)
  dtypes: [int, float]
  samples: *whole

- name: median.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)
  kernel: selection.median_along(self, dim, keepdim, False)
  self: sorting.picked_backward(grad, indices, self.shape, dim, keepdim)
  batch: composed
  dtypes: [int, float]
  samples: *along_dim

- name: nanmedian(Tensor self) -> Tensor
  doc: "`median` of the values that are not NaN."
  kernel: selection.median(self, True)
  self: extremes_and_products.extreme_backward(grad, self, result, (), False)
  batch: selection.median_by_rank(self, True)
  dtypes: [int, float]
  samples: *whole

- name: nanmedian.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)
  kernel: selection.median_along(self, dim, keepdim, True)
  self: sorting.picked_backward(grad, indices, self.shape, dim, keepdim)
  batch: composed
  dtypes: [int, float]
  samples: *along_dim

- name: mode(Tensor self, int dim=-1, bool keepdim=False) -> (Tensor values, Tensor indices)
  doc: The smallest of the commonest values along `dim`, and its last index.
  kernel: selection.mode
  self: sorting.picked_backward(grad, indices, self.shape, dim, keepdim)
  batch: composed
  samples: *along_dim

- name: _mode_positions(Tensor self, Tensor ordered) -> Tensor
  primitive: mode_positions
  allocate: sorting.unset_positions(self, -1, 1)
  kernel: selection.mode_positions
  differentiable: false
  batch: leading
  samples: {calls: ["x(3, 4).clamp(0, 0), x(3, 4).clamp(0, 0)"]}

- name: quantile(Tensor self, Operand q, int? dim=None, bool keepdim=False, *, str interpolation="linear") -> Tensor
  doc: The values below which the fractions `q` of the data lie. A vector `q` gives the first dim.
  composite: quantiles.quantile(self, q, dim, keepdim, interpolation, False)
  widens: true
  dtypes: [float]
  samples: &quantile {calls: ["x(2, 3), 0.3", "x(4, 2), 0.5, 0, True, interpolation='higher'"]}

- name: nanquantile(Tensor self, Operand q, int? dim=None, bool keepdim=False, *, str interpolation="linear") -> Tensor
  doc: "`quantile` of the values that are not NaN."
  composite: quantiles.quantile(self, q, dim, keepdim, interpolation, True)
  widens: true
  dtypes: [float]
  samples: *quantile

- name: cummax(Tensor self, int dim) -> (Tensor values, Tensor indices)
  doc: Running maximum along `dim`, and the last index that had it.
  primitive: cummax
  allocate: scans.unset_extremes(self)
  kernel: scans.running_extreme(self, dim, True)
  self: sorting.picked_backward(grad, indices, self.shape, dim, True)
  batch: along_dims
  samples: *scan

- name: cummin(Tensor self, int dim) -> (Tensor values, Tensor indices)
  doc: Running minimum along `dim`, and the last index that had it.
  primitive: cummin
  allocate: scans.unset_extremes(self)
  kernel: scans.running_extreme(self, dim, False)
  self: sorting.picked_backward(grad, indices, self.shape, dim, True)
  batch: along_dims
  samples: *scan

- name: cumprod(Tensor self, int dim, *, dtype? dtype=None) -> Tensor
  doc: Running product along `dim`. Its derivatives are exact with zeros.
  kernel: _running_products(scans.accumulated_as(self, dtype), dim)
  self: _cumprod_backward(grad, self.to(result.dtype), result, dim)
  batch: along_dims
  inplace: true
  dtypes: all
  samples: {calls: ["x(2, 5), 1", "x(4, 2) * mask(4, 2), 0", "x(), 0", "x(0, 2), 0"]}

- name: _running_products(Tensor self, int dim) -> Tensor
  primitive: running_products
  allocate: self.new_empty(self.shape)
  kernel: scans.running(self, dim, "cumprod", False)
  differentiable: false
  batch: along_dims
  dtypes: all
  samples: {calls: ["x(3, 4), 1", "x(3, 2), 0"]}

- name: _cumprod_backward(Tensor incoming, Tensor self, Tensor output, int dim) -> Tensor
  primitive: cumprod_backward
  allocate: self.new_empty(self.shape)
  composite: scans.cumprod_backward
  dtypes: [float, complex]
  samples: {calls: ["x(3, 2), x(3, 2), x(3, 2), 0"]}

- name: logcumsumexp(Tensor self, int dim) -> Tensor
  doc: Running `logsumexp` along `dim`. Terms of -inf get no gradient.
  primitive: logcumsumexp
  allocate: self.new_empty(self.shape)
  kernel: log_sums.logcumsumexp
  self: _logcumsumexp_backward(grad, self, result, dim)
  batch: along_dims
  dtypes: [float, complex]
  samples: *scan

- name: _logcumsumexp_backward(Tensor incoming, Tensor self, Tensor output, int dim) -> Tensor
  primitive: logcumsumexp_backward
  allocate: self.new_empty(self.shape)
  composite: log_sums.logcumsumexp_backward
  samples: {calls: []}

- name: searchsorted(Tensor sorted_sequence, Operand self, *, bool out_int32=False, bool right=False, str? side=None, Tensor? sorter=None) -> Tensor
  doc: Where each value would go in a sorted vector, or in its own row of a sorted tensor.
  composite: searching.searchsorted
  dtypes: [int, float]
  exports: [function]
  samples: {calls: ["x(4).sort().values, x(2, 3)", "x(2, 3).sort().values, x(2, 2), right=True"]}

- name: bucketize(Operand self, Tensor boundaries, *, bool out_int32=False, bool right=False) -> Tensor
  doc: How many of the sorted boundaries lie below each value, or with `right`, not above it.
  composite: searching.bucketize
  dtypes: [int, float]
  exports: [function]
  samples: {calls: ["x(2, 3), x(4).sort().values"]}

- name: _insertion_points(Tensor rows, Tensor values, bool right) -> Tensor
  primitive: insertion_points
  allocate: sorting.unset_positions(values, 0)
  kernel: searching.insertion_points
  differentiable: false
  batch: searching.bisect(rows, values, right)
  samples: {calls: ["x(4).sort().values, x(2, 3), False", "x(2, 5).sort().values, x(2, 3), True"]}

- name: isin(Operand elements, Operand test_elements, *, bool assume_unique=False, bool invert=False) -> Tensor
  doc: Whether each element is among the test elements. Neither has to be unique.
  composite: searching.isin(elements, test_elements, invert)
  dtypes: [int, float]
  exports: [function]
  samples: {calls: ["index(5, 2, 3), index(5, 2)", "index(20, 6), index(20, 9), invert=True"]}

- name: _is_among(Tensor self, Tensor ordered, bool invert) -> Tensor
  primitive: is_among
  allocate: searching.unset_flags(self)
  kernel: searching.is_among
  differentiable: false
  batch: composed
  samples:
    calls:
      - index(9, 2, 3), fixed(index(9, 4).sort().values), False
      - index(20, 6), fixed(index(20, 9).sort().values), True

- name: unique(Tensor self, bool sorted=True, bool return_inverse=False, bool return_counts=False, int? dim=None) -> object
  doc: The distinct values, or slices of `dim`, always sorted. On request, also where each of the
    input's went, and how often each occurs. The first of equal values gets the gradient.
  composite: uniqueness.unique(self, return_inverse, return_counts, dim)
  dtypes: [bool, int, float]
  samples: {calls: ["fixed(index(3, 6)), True, True, True", "fixed(index(2, 5, 2)), dim=0"]}

- name: _lexical_order(Tensor self) -> Tensor
  kernel: uniqueness.lexical_order
  batch: never
  differentiable: false
  samples: {calls: ["index(2, 5, 2)"]}

- name: unique_consecutive(Tensor self, bool return_inverse=False, bool return_counts=False, int? dim=None) -> object
  doc: "`unique` that merges only equal neighbours, and does not sort."
  composite: uniqueness.unique_consecutive
  samples: {calls: ["fixed(index(2, 6)), True, True"]}

- name: nonzero_static(Tensor self, *, int size, int fill_value=-1) -> Tensor
  doc: The first `size` rows of `nonzero`, padded with `fill_value`. `vmap` can batch it.
  composite: searching.nonzero_static
  samples: {calls: ["mask(2, 3), size=5", "mask(3), size=1"]}

- name: argwhere(Tensor self) -> Tensor
  doc: The indices of the nonzero elements, one row for each.
  composite: _nonzero(self)
  samples: {calls: ["fixed(mask(3, 4))"]}

