# == activations ==

- name: leaky_relu(Tensor self, float negative_slope=0.01) -> Tensor
  doc: "`self` above zero, and `negative_slope * self` elsewhere."
  pointwise: where(self > 0, self, self * negative_slope)
  self: where(self > 0, grad, grad * negative_slope)
  exports: [functional]
  samples: {domain: nonzero}

- name: prelu(Tensor self, Tensor weight) -> Tensor
  doc: "`leaky_relu` with slopes that can be learnt: one, or one for each position of dim 1."
  composite: _prelu(self, activations.slopes_for(self, weight))
  dtypes: [float]
  exports: [function, method, functional]
  samples: {domain: nonzero, calls: ["x(2, 3, 2), x(3)", "x(3), x(1)", "x(), x()"]}

- name: _prelu(Tensor self, Tensor weight) -> Tensor
  pointwise: where(self > 0, self, self * weight)
  self: where(self > 0, grad, grad * weight)
  weight: where(self > 0, 0, grad * self)
  node: PreluKernelBackward0
  samples: {domain: nonzero}

- name: threshold(Tensor self, float threshold, float value) -> Tensor
  doc: "`self` above the threshold, and `value` elsewhere."
  pointwise: where(self <= threshold, value, self)
  self: where(self <= threshold, 0, grad)
  dtypes: [int, float]
  exports: [function, functional]
  samples: {domain: nonzero, calls: ["x(3, 4), 0.0, 2.0"]}

- name: hardtanh(Tensor self, float min_val=-1.0, float max_val=1.0) -> Tensor
  doc: "`clamp`, with a gradient of zero on the bounds."
  pointwise: clamp(self, min_val, max_val)
  self: where((self <= min_val) | (self >= max_val), 0, grad)
  dtypes: [int, float]
  exports: [functional]

- name: hardsigmoid(Tensor self) -> Tensor
  doc: A ramp from 0 at -3 to 1 at 3.
  pointwise: clamp(self + 3, 0, 6) / 6
  self: where((self > -3) & (self < 3), grad / 6, 0)
  exports: [functional]

- name: hardswish(Tensor self) -> Tensor
  doc: "`self * hardsigmoid(self)`."
  pointwise: self * hardsigmoid(self)
  self: where(self <= -3, 0, where(self < 3, grad * (self / 3 + 0.5), grad))
  exports: [functional]

- name: hardshrink(Tensor self, float lambd=0.5) -> Tensor
  doc: Zero within `lambd` of zero, and `self` elsewhere.
  pointwise: where(abs(self) <= lambd, 0, self)
  self: where(abs(self) <= lambd, 0, grad)
  inplace: false
  exports: [function, method, functional]

- name: softshrink(Tensor self, float lambd=0.5) -> Tensor
  doc: Moves values towards zero by `lambd`, and no further than zero.
  pointwise: self - clamp(self, -lambd, lambd)
  self: where(abs(self) <= lambd, 0, grad)
  inplace: false
  exports: [functional]

- name: tanhshrink(Tensor self) -> Tensor
  doc: "`self - tanh(self)`."
  composite: self - tanh(self)
  widens: true
  exports: [functional]

- name: softsign(Tensor self) -> Tensor
  doc: "`self / (1 + abs(self))`."
  composite: self / (abs(self) + 1)
  widens: true
  exports: [functional]
  samples: {domain: nonzero}

# The clamps keep an overflow in the branch that is not taken out of higher derivatives.
- name: elu(Tensor self, float alpha=1.0, float scale=1.0, float input_scale=1.0) -> Tensor
  doc: "`self` above zero and `alpha * expm1(input_scale * self)` elsewhere, times `scale`."
  pointwise: scale * where(self > 0, self, alpha * expm1(self * input_scale))
  self: >-
    grad * scale * where(self > 0, 1, alpha * input_scale * exp(clamp_max(self, 0) * input_scale))
  exports: [functional]
  samples: {domain: nonzero, calls: ["x(3, 4)", "x(3), 0.5, 2.0, 1.5"]}

- name: selu(Tensor self) -> Tensor
  doc: The `elu` that keeps a mean of 0 and a variance of 1.
  composite: elu(self, 1.6732632423543772, 1.0507009873554805)
  inplace: true
  dtypes: [float]
  exports: [function, functional]
  samples: {domain: nonzero}

- name: celu(Tensor self, float alpha=1.0) -> Tensor
  doc: "`self` above zero, and `alpha * expm1(self / alpha)` elsewhere."
  composite: elu(self, alpha, 1.0, activations.inverse_of_alpha(alpha))
  inplace: true
  dtypes: [float]
  exports: [function, functional]
  samples: {domain: nonzero, calls: ["x(3, 4), 0.7"]}

- name: gelu(Tensor self, *, str approximate="none") -> Tensor
  doc: "`self` times the normal distribution function, or with `\"tanh\"` an approximation of it."
  pointwise: >-
    self * sigmoid(sqrt(8 / pi) * self * (1 + 0.044715 * self * self)) if approximate == "tanh"
    else 0.5 * self * erfc(-sqrt(0.5) * self)
  self: >-
    grad * sigmoid(sqrt(8 / pi) * self * (1 + 0.044715 * self * self)) * (
    1 + (1 - sigmoid(sqrt(8 / pi) * self * (1 + 0.044715 * self * self)))
    * sqrt(8 / pi) * self * (1 + 3 * 0.044715 * self * self)) if approximate == "tanh"
    else grad * (0.5 * erfc(-sqrt(0.5) * self) + sqrt(0.5 / pi) * self * exp(-0.5 * self * self))
  inplace: false
  exports: [functional]
  samples: {calls: ["x(3, 4)", "x(3, 4), approximate='tanh'", "x()"]}

- name: silu(Tensor self) -> Tensor
  doc: "`self * sigmoid(self)`."
  pointwise: self * sigmoid(self)
  self: grad * sigmoid(self) * (1 + self * (1 - sigmoid(self)))
  exports: [functional]

- name: softplus(Tensor self, float beta=1.0, float threshold=20.0) -> Tensor
  doc: "`log1p(exp(beta * self)) / beta`, and `self` where `beta * self` is above the threshold."
  pointwise: where(self * beta > threshold, self, -logsigmoid(-self * beta) / beta)
  self: where(self * beta > threshold, grad, grad * sigmoid(self * beta))
  inplace: false
  exports: [functional]
  samples: {calls: ["x(3, 4)", "x(3, 4), 2.0, 0.3"]}

- name: logsigmoid(Tensor self) -> Tensor
  doc: "`log(sigmoid(self))`, without overflow."
  pointwise: minimum(self, 0) - log1p(exp(-abs(self)))
  self: grad * sigmoid(-self)
  inplace: false
  node: LogSigmoidBackward0
  exports: [functional]

- name: mish(Tensor self) -> Tensor
  doc: "`self * tanh(softplus(self))`."
  pointwise: self * tanh(softplus(self))
  self: grad * (tanh(softplus(self)) + self * sigmoid(self) * (1 - tanh(softplus(self)) ** 2))
  exports: [functional]

- name: glu(Tensor self, int dim=-1) -> Tensor
  doc: The first half of `dim` times the sigmoid of the second.
  composite: _gated(*activations.halves(self, dim))
  dtypes: [float]
  exports: [functional]
  samples: {calls: ["x(3, 4)", "x(2, 3), 0"]}

- name: _gated(Tensor self, Tensor gate) -> Tensor
  pointwise: self * sigmoid(gate)
  self: grad * sigmoid(gate)
  gate: grad * self * sigmoid(gate) * (1 - sigmoid(gate))
  node: GluBackward0

# == losses ==

- name: mse_loss(Tensor self, Tensor target, bool? size_average=None, bool? reduce=None, str reduction="mean", Tensor? weight=None) -> Tensor
  doc: Squared difference. With `weight`, the mean is a weighted one.
  composite: losses.mse(self, target, losses.reduction_of(size_average, reduce, reduction), weight)
  widens: true
  exports: [functional]
  samples: {calls: ["x(2, 3), x(2, 3)", "x(3), x(3), reduction='sum', weight=x(3)"]}

- name: _squared_error(Tensor self, Tensor target) -> Tensor
  pointwise: (self - target) * (self - target)
  self: 2 * grad * (self - target)
  target: 2 * grad * (target - self)
  inplace: false
  node: MseLossBackward0

- name: l1_loss(Tensor self, Tensor target, bool? size_average=None, bool? reduce=None, str reduction="mean", Tensor? weight=None) -> Tensor
  doc: Absolute difference. With `weight`, the mean is a weighted one.
  composite: losses.l1(self, target, losses.reduction_of(size_average, reduce, reduction), weight)
  widens: true
  exports: [functional]
  samples: {calls: ["x(2, 3), x(2, 3)"]}

- name: smooth_l1_loss(Tensor self, Tensor target, bool? size_average=None, bool? reduce=None, str reduction="mean", float beta=1.0) -> Tensor
  doc: Absolute difference less `beta / 2`, rounded off to a parabola within `beta` of zero.
  composite: >-
    losses.smooth_l1(self, target, losses.reduction_of(size_average, reduce, reduction), beta)
  widens: true
  exports: [functional]
  samples: {calls: ["x(2, 3), x(2, 3), beta=0.7"]}

- name: huber_loss(Tensor self, Tensor target, str reduction="mean", float delta=1.0, Tensor? weight=None) -> Tensor
  doc: Half the squared difference up to `delta`, and its tangent beyond.
  composite: losses.huber
  widens: true
  exports: [functional]
  samples: {calls: ["x(2, 3), x(2, 3), 'none', 0.7"]}

- name: _huber_error(Tensor self, Tensor target, Scalar delta, Scalar scale) -> Tensor
  pointwise: >-
    scale * minimum(abs(self - target), delta) * (abs(self - target) - 0.5 * minimum(abs(self -
    target), delta))
  self: grad * scale * clamp(self - target, -delta, delta)
  target: grad * scale * clamp(target - self, -delta, delta)
  inplace: false
  node: HuberLossBackward0
  samples: {calls: ["x(2, 3), x(3), 0.7, 2.0"]}

- name: binary_cross_entropy(Tensor self, Tensor target, Tensor? weight=None, bool? size_average=None, bool? reduce=None, str reduction="mean") -> Tensor
  doc: Cross entropy between probabilities of two outcomes. Logarithms stop at -100.
  composite: >-
    losses.binary_cross_entropy(self, target, weight, losses.reduction_of(size_average, reduce,
    reduction))
  widens: true
  exports: [functional]
  samples: {domain: probability, calls: ["x(2, 3), x(2, 3), x(3)"]}

- name: _binary_cross_entropy(Tensor self, Tensor target) -> Tensor
  pointwise: (target - 1) * maximum(log1p(-self), -100) - target * maximum(log(self), -100)
  self: grad * (self - target) / clamp_min((1 - self) * self, 1e-12)
  target: grad * (clamp_min(log1p(-self), -100) - clamp_min(log(self), -100))
  inplace: false
  samples: {domain: probability}

- name: binary_cross_entropy_with_logits(Tensor self, Tensor target, Tensor? weight=None, bool? size_average=None, bool? reduce=None, str reduction="mean", Tensor? pos_weight=None) -> Tensor
  doc: "`binary_cross_entropy` of `sigmoid(self)`, without overflow."
  composite: >-
    losses.binary_cross_entropy_with_logits(self, target, weight, losses.reduction_of(size_average,
    reduce, reduction), pos_weight)
  widens: true
  exports: [functional]
  samples: {calls: ["x(2, 3), x(2, 3), x(3), pos_weight=x(3)"]}

# -positive * log(sigmoid(self)) - negative * log(sigmoid(-self))
- name: _logistic_loss(Tensor self, Operand positive, Operand negative) -> Tensor
  pointwise: >-
    (positive + negative) * log1p(exp(-abs(self))) + where(self > 0, negative, -positive) * self
  self: grad * (negative * sigmoid(self) - positive * sigmoid(-self))
  positive: grad * _logistic_loss(self, 1, 0)
  negative: grad * _logistic_loss(self, 0, 1)
  inplace: false
  node: BinaryCrossEntropyWithLogitsBackward0

- name: soft_margin_loss(Tensor self, Tensor target, bool? size_average=None, bool? reduce=None, str reduction="mean") -> Tensor
  doc: "`log(1 + exp(-self * target))`."
  composite: losses.soft_margin(self, target, losses.reduction_of(size_average, reduce, reduction))
  widens: true
  dtypes: [float]
  exports: [functional]
  samples: {calls: ["x(2, 3), x(2, 3)"]}

- name: kl_div(Tensor self, Tensor target, bool? size_average=None, bool? reduce=None, str reduction="mean", bool log_target=False) -> Tensor
  doc: >-
    Kullback-Leibler divergence of `target` from the log-probabilities `self`. The reduction
    `"batchmean"` divides the sum by the length of the first dim.
  composite: losses.kl_div
  widens: true
  exports: [functional]
  samples:
    domain: positive
    calls:
      - x(2, 3), x(2, 3), reduction='batchmean'
      - x(3), x(3), reduction='sum', log_target=True

- name: poisson_nll_loss(Tensor self, Tensor target, bool log_input=True, bool full=False, bool? size_average=None, float eps=1e-08, bool? reduce=None, str reduction="mean") -> Tensor
  doc: Negative log-likelihood of Poisson counts. `full` adds Stirling's form of the constant.
  composite: >-
    losses.poisson_nll(self, target, log_input, full, eps, losses.reduction_of(size_average, reduce,
    reduction))
  widens: true
  exports: [functional]
  samples: {domain: positive, calls: ["x(3), x(3)", "x(4), x(4), False, True"]}

- name: gaussian_nll_loss(Tensor self, Tensor target, Operand var, bool full=False, float eps=1e-06, str reduction="mean") -> Tensor
  doc: >-
    Negative log-likelihood of `target` under a normal law of mean `self`. `full` adds the constant.
  composite: losses.gaussian_nll
  widens: true
  exports: [functional]
  samples: {domain: positive, calls: ["x(2, 3), x(2, 3), fixed(x(2))"]}

- name: margin_ranking_loss(Tensor input1, Tensor input2, Tensor target, float margin=0, bool? size_average=None, bool? reduce=None, str reduction="mean") -> Tensor
  doc: "`max(0, margin - target * (input1 - input2))`."
  composite: >-
    losses.margin_ranking(input1, input2, target, margin, losses.reduction_of(size_average, reduce,
    reduction))
  widens: true
  exports: [functional]
  samples: {calls: ["x(4), x(4), x(4), 0.3"]}

- name: hinge_embedding_loss(Tensor self, Tensor target, float margin=1.0, bool? size_average=None, bool? reduce=None, str reduction="mean") -> Tensor
  doc: "`self` where the target is 1, and `max(0, margin - self)` where it is -1."
  composite: >-
    losses.hinge_embedding(self, target, margin, losses.reduction_of(size_average, reduce,
    reduction))
  widens: true
  exports: [functional]
  samples: {calls: ["x(4), mask(4) * 2 - 1"]}

- name: cross_entropy(Tensor self, Tensor target, Tensor? weight=None, bool? size_average=None, int ignore_index=-100, bool? reduce=None, str reduction="mean", float label_smoothing=0.0) -> Tensor
  doc: Cross entropy of logits along dim 1, against classes or their probabilities.
  composite: >-
    classification.cross_entropy(self, target, weight, ignore_index,
    losses.reduction_of(size_average, reduce, reduction), label_smoothing)
  dtypes: [float]
  exports: [functional]
  samples:
    calls:
      - x(3), index(3)
      - x(2, 3), index(3, 2), label_smoothing=0.2
      - x(2, 3), x(2, 3), x(3)

- name: _cross_entropy(Tensor self, Tensor target, Tensor? weight, str reduction, int ignore_index) -> Tensor
  primitive: cross_entropy
  allocate: self.new_empty(target.shape if reduction == "none" else ())
  raises: true
  kernel: classification.picked_loss(self, target, weight, reduction, ignore_index, True)
  self: _cross_entropy_backward(grad, self, target, weight, reduction, ignore_index)
  target: non_differentiable
  weight: non_differentiable
  batch: composed
  dtypes: [float]
  samples:
    calls:
      - x(4, 3), index(3, 4), None, 'mean', -100
      - x(4, 3), index(3, 4), fixed(x(3)), 'none', 1
      - x(2, 3, 2), index(3, 2, 2), None, 'sum', 0

- name: _cross_entropy_backward(Tensor upstream, Tensor logits, Tensor target, Tensor? weight, str reduction, int ignore_index) -> Tensor
  primitive: cross_entropy_backward
  allocate: logits.new_empty(logits.shape)
  raises: true
  composite: classification.cross_entropy_backward
  dtypes: [float]
  samples: {calls: ["x(4), x(4, 3), index(3, 4), fixed(x(3)), 'none', 1"]}

- name: nll_loss(Tensor self, Tensor target, Tensor? weight=None, bool? size_average=None, int ignore_index=-100, bool? reduce=None, str reduction="mean") -> Tensor
  doc: Minus the log-probability, along dim 1, of each target class.
  composite: >-
    classification.nll_loss(self, target, weight, ignore_index, losses.reduction_of(size_average,
    reduce, reduction))
  dtypes: [float]
  exports: [functional]
  samples: {calls: ["x(3), index(3)"]}

- name: _nll_loss(Tensor self, Tensor target, Tensor? weight, str reduction, int ignore_index) -> Tensor
  primitive: nll_loss
  allocate: self.new_empty(target.shape if reduction == "none" else ())
  raises: true
  kernel: classification.picked_loss(self, target, weight, reduction, ignore_index, False)
  self: _nll_loss_backward(grad, target, weight, self.shape, reduction, ignore_index)
  target: non_differentiable
  weight: non_differentiable
  result: linear
  batch: composed
  dtypes: [float]
  samples:
    calls:
      - x(4, 3), index(3, 4), None, 'mean', -100
      - x(4, 3), index(3, 4), fixed(x(3)), 'none', 1
      - x(2, 3, 2), index(3, 2, 2), None, 'sum', 0

- name: _nll_loss_backward(Tensor upstream, Tensor target, Tensor? weight, int[] shape, str reduction, int ignore_index) -> Tensor
  primitive: nll_loss_backward
  allocate: upstream.new_empty(shape)
  raises: true
  composite: classification.nll_backward
  dtypes: [float]
  samples: {calls: ["x(), index(3, 4), None, (4, 3), 'mean', -100"]}

- name: multi_margin_loss(Tensor self, Tensor target, int p=1, float margin=1.0, Tensor? weight=None, bool? size_average=None, bool? reduce=None, str reduction="mean") -> Tensor
  doc: Mean over the classes of how far each comes within `margin` of the target's score.
  composite: >-
    margins.multi_margin(self, target, p, margin, weight, losses.reduction_of(size_average,
    reduce, reduction))
  widens: true
  dtypes: [float]
  exports: [functional]
  samples: {calls: ["x(2, 3), index(3, 2), 2"]}

- name: _multi_margin(Tensor self, Tensor target, bool squared, float margin) -> Tensor
  primitive: multi_margin
  allocate: self.new_empty(target.shape)
  raises: true
  kernel: margins.single_losses
  self: _multi_margin_backward(grad, self, target, squared, margin)
  target: non_differentiable
  batch: composed
  dtypes: [float]
  samples: {calls: ["x(2, 3), index(3, 2), False, 1.0", "x(3, 4), index(4, 3), True, 0.5"]}

- name: _multi_margin_backward(Tensor upstream, Tensor scores, Tensor target, bool squared, float margin) -> Tensor
  primitive: multi_margin_backward
  allocate: scores.new_empty(scores.shape)
  raises: true
  composite: margins.single_backward
  widens: true
  dtypes: [float]
  samples:
    calls: ["x(2), x(2, 3), index(3, 2), False, 1.0", "x(3), x(3, 4), index(4, 3), True, 0.5"]

- name: multilabel_margin_loss(Tensor self, Tensor target, bool? size_average=None, bool? reduce=None, str reduction="mean") -> Tensor
  doc: "`multi_margin_loss` for several target classes, listed up to the first -1."
  composite: >-
    margins.multilabel_margin(self, target, losses.reduction_of(size_average, reduce,
    reduction))
  widens: true
  dtypes: [float]
  exports: [functional]
  samples: {calls: ["x(2, 4), fixed(index(4, 2, 4) - 1)"]}

- name: _multilabel_margin(Tensor self, Tensor target) -> Tensor
  primitive: multilabel_margin
  allocate: self.new_empty(self.size(0))
  raises: true
  kernel: margins.multilabel_losses
  self: _multilabel_margin_slopes(self, target) * (grad.unsqueeze(1) / self.shape[1])
  target: non_differentiable
  batch: composed
  dtypes: [float]
  samples: &multilabel {calls: ["x(3, 4), index(5, 3, 4) - 1"]}

# For each score, the pairs within the margin that it raises, less those that it lowers.
- name: _multilabel_margin_slopes(Tensor self, Tensor target) -> Tensor
  primitive: multilabel_margin_slopes
  allocate: self.new_empty(self.shape)
  raises: true
  kernel: margins.multilabel_slopes
  self: zeros_like(grad)
  target: non_differentiable
  result: zeros_like(self_t)
  batch: composed
  dtypes: [float]
  samples: *multilabel

- name: multilabel_soft_margin_loss(Tensor self, Tensor target, Tensor? weight=None, bool? size_average=None, bool? reduce=None, str reduction="mean") -> Tensor
  doc: "`binary_cross_entropy_with_logits`, averaged over the last dim."
  composite: >-
    classification.multilabel_soft_margin(self, target, weight, losses.reduction_of(size_average,
    reduce, reduction))
  widens: true
  exports: [functional]
  samples: {calls: ["x(2, 3), x(2, 3)"]}

- name: ctc_loss(Tensor log_probs, Tensor targets, object input_lengths, object target_lengths, int blank=0, str reduction="mean", bool zero_infinity=False) -> Tensor
  doc: >-
    Minus the log-likelihood of each sequence of labels, over all its alignments to the frames. The
    scores need not be normalised.
  composite: ctc.ctc_loss
  dtypes: [float]
  exports: [functional]
  samples:
    calls:
      - log_probs(3, 2, 3), fixed(index(2, 2, 1) + 1), (3, 2), (1, 1)
      - log_probs(3, 2, 3), fixed(index(2, 2, 2) + 1), fixed(index(2, 2) + 2), fixed(index(2, 2))

# The losses are float64. No sample that has an alignment has more than `longest` labels.
- name: _ctc_loss(Tensor self, Tensor targets, Tensor frames, Tensor labels, int blank, int longest) -> Tensor
  primitive: ctc_loss
  allocate: ctc.new_losses(self)
  raises: true
  kernel: ctc.losses
  self: _ctc_loss_backward(self, grad, targets, frames, labels, blank, longest)
  targets: non_differentiable
  frames: non_differentiable
  labels: non_differentiable
  batch: composed
  dtypes: [float]
  samples: {calls: ["x(4, 2, 3), index(2, 2, 2) + 1, index(2, 2) + 3, index(3, 2), 0, 2"]}

- name: _ctc_loss_backward(Tensor scores, Tensor upstream, Tensor targets, Tensor frames, Tensor labels, int blank, int longest) -> Tensor
  primitive: ctc_loss_backward
  allocate: scores.new_empty(scores.shape)
  raises: true
  composite: ctc.backward
  dtypes: [float]
  samples:
    calls: ["x(4, 2, 3), x(2), index(2, 2, 2) + 1, index(2, 2) + 3, index(3, 2), 0, 2"]

- name: one_hot(Tensor tensor, int num_classes=-1) -> Tensor
  doc: A new last dim with 1 at each class and 0 elsewhere.
  composite: classification.one_hot
  exports: [functional]
  samples: {calls: ["fixed(index(3, 2, 2)), 4"]}

- name: cosine_similarity(Tensor x1, Tensor x2, int dim=1, float eps=1e-08) -> Tensor
  doc: Cosine of the angle between vectors along `dim`. Lengths count as at least `eps`.
  composite: distances.cosine_similarity
  widens: true
  dtypes: [float]
  exports: [function, functional]
  samples: {calls: ["x(2, 3), x(3)"]}

- name: _directions(Tensor self, int dim, float eps, str floor) -> Tensor
  primitive: directions
  allocate: self.new_empty(self.shape)
  kernel: directions.by_operators(self, 2, (dim,), eps, floor)
  self: _directions_backward(grad, self, dim, eps, floor)
  widens: true
  batch: composed
  dtypes: [float]
  samples:
    calls: ["x(2, 3), 1, 1e-8, 'value'", "x(3, 2), 0, 0.5, 'soft'", "x(2, 3, 2), 1, 9.0, 'clamp'"]

- name: _directions_backward(Tensor upstream, Tensor vectors, int dim, float eps, str floor) -> Tensor
  primitive: directions_backward
  allocate: vectors.new_empty(vectors.shape)
  composite: directions.backward
  widens: true
  dtypes: [float]
  samples:
    calls:
      - x(2, 3), x(2, 3), 1, 1e-8, 'value'
      - x(3, 2), x(3, 2), 0, 0.5, 'soft'
      - x(2, 3, 2), x(2, 3, 2), 1, 9.0, 'clamp'

- name: pairwise_distance(Tensor x1, Tensor x2, float p=2, float eps=1e-06, bool keepdim=False) -> Tensor
  doc: The `p`-norm of `x1 - x2 + eps` along the last dim.
  composite: distances.pairwise_distance
  widens: true
  exports: [function, functional]
  samples: {calls: ["x(2, 3), x(2, 3)"]}

- name: cosine_embedding_loss(Tensor input1, Tensor input2, Tensor target, float margin=0, bool? size_average=None, bool? reduce=None, str reduction="mean") -> Tensor
  doc: "`1 - cosine` where the target is 1, and `max(0, cosine - margin)` where it is -1."
  composite: >-
    distances.cosine_embedding(input1, input2, target, margin, losses.reduction_of(size_average,
    reduce, reduction))
  widens: true
  dtypes: [float]
  exports: [functional]
  samples: {calls: ["x(3, 2), x(3, 2), mask(3) * 2 - 1"]}

- name: triplet_margin_loss(Tensor anchor, Tensor positive, Tensor negative, float margin=1.0, float p=2, float eps=1e-06, bool swap=False, bool? size_average=None, bool? reduce=None, str reduction="mean") -> Tensor
  doc: How far `negative` falls short of being `margin` further from the anchor than `positive`.
  composite: >-
    distances.triplet_margin((anchor, positive, negative), margin, p, eps, swap,
    losses.reduction_of(size_average, reduce, reduction))
  widens: true
  exports: [functional]
  samples: {calls: ["x(2, 3), x(2, 3), x(2, 3), swap=True"]}

- name: triplet_margin_with_distance_loss(Tensor anchor, Tensor positive, Tensor negative, *, object distance_function=None, float margin=1.0, bool swap=False, str reduction="mean") -> Tensor
  doc: "`triplet_margin_loss` with any distance."
  composite: >-
    distances.triplet_with_distance((anchor, positive, negative), distance_function, margin, swap,
    reduction)
  exports: [functional]
  samples: {calls: ["x(2, 3), x(2, 3), x(2, 3)"]}

# == embeddings ==

- name: embedding(Tensor self, Tensor weight, int? padding_idx=None, float? max_norm=None, float norm_type=2.0, bool scale_grad_by_freq=False, bool sparse=False) -> Tensor
  doc: >-
    The rows of `weight` at the given indices. Row `padding_idx` gets no gradient, and rows longer
    than `max_norm` are shortened in place.
  composite: embeddings.embedding
  exports: [functional]
  samples: {calls: ["index(3, 2, 2), x(3, 2)"]}

- name: _embedding(Tensor weight, Tensor indices, int? padding_idx, bool by_frequency) -> Tensor
  kernel: embeddings.look_up(weight, indices)
  weight: embeddings.look_up_backward(grad, indices, weight.shape, padding_idx, by_frequency)
  indices: non_differentiable
  batch: composed
  dtypes: all
  samples: {calls: ["x(3, 2), index(3, 5), None, False", "x(3, 2), index(3), None, False"]}

# Without `edges`, each index is a bag.
- name: _table_gradient(Tensor upstream, Tensor? scales, Tensor indices, Tensor? edges, int rows, bool mean, int? padding_idx, bool by_frequency) -> Tensor
  primitive: table_gradient
  allocate: upstream.new_empty(rows, upstream.size(1))
  raises: true
  composite: bags.table_gradient
  samples:
    calls:
      - x(5, 2), None, index(3, 5), None, 3, False, 1, True
      - x(2, 3), x(5), index(4, 5), fixed((index(1, 3) + 2).cumsum(0) - 2), 4, True, 0, True

- name: _shorten_rows_(Tensor self, Tensor indices, Tensor? edges, float limit, float p) -> Tensor
  primitive: shorten_rows
  raises: true
  kernel: embeddings.shorten_rows
  differentiable: false
  batch: composed
  dtypes: [float, complex]
  samples:
    calls:
      - x(4, 3), index(4, 5), None, 0.8, 2.0
      - x(4, 3), index(4, 5), fixed((index(1, 2) + 2).cumsum(0) - 2), 0.8, 1.5

- name: embedding_bag(Tensor self, Tensor weight, Tensor? offsets=None, float? max_norm=None, float norm_type=2, bool scale_grad_by_freq=False, str mode="mean", bool sparse=False, Tensor? per_sample_weights=None, bool include_last_offset=False, int? padding_idx=None) -> Tensor
  doc: >-
    The sum, mean or maximum of the embeddings in each bag: a row of indices, or those between two
    offsets.
  composite: bags.embedding_bag
  dtypes: [float]
  exports: [functional]
  samples:
    calls:
      - index(3, 2, 2), x(3, 2)
      - index(4, 5), x(4, 2), fixed((index(1, 3) + 2).cumsum(0) - 2), mode='max', padding_idx=1

- name: _bag_sums(Tensor weight, Tensor? scales, Tensor indices, Tensor edges, bool mean, int? padding_idx, bool by_frequency) -> Tensor
  primitive: bag_sums
  allocate: weight.new_empty(edges.size(0) - 1, weight.size(1))
  raises: true
  kernel: bags.sums(weight, scales, indices, edges, mean, padding_idx)
  weight: >-
    _table_gradient(grad, scales, indices, edges, weight.shape[0], mean, padding_idx, by_frequency)
  scales: _bag_scales_gradient(grad, weight, indices, edges, padding_idx)
  indices: non_differentiable
  edges: non_differentiable
  batch: composed
  dtypes: [float]
  samples:
    calls:
      - x(4, 2), None, index(4, 5), fixed((index(1, 3) + 2).cumsum(0) - 2), True, 1, False
      - x(4, 2), x(5), index(4, 5), fixed((index(1, 3) + 2).cumsum(0) - 2), False, None, False

- name: _bag_scales_gradient(Tensor upstream, Tensor weight, Tensor indices, Tensor edges, int? padding_idx) -> Tensor
  primitive: bag_scales_gradient
  allocate: weight.new_empty(indices.shape)
  raises: true
  composite: bags.scales_gradient
  dtypes: [float]
  samples: {calls: ["x(2, 3), x(4, 3), index(4, 5), fixed((index(1, 3) + 2).cumsum(0) - 2), 1"]}

# For each bag and column, the row of the first maximum or NaN; and which bags hold anything.
- name: _bag_argmax(Tensor weight, Tensor indices, Tensor edges, int? padding_idx) -> (Tensor chosen, Tensor filled)
  primitive: bag_argmax
  allocate: bags.new_choices(weight, edges)
  raises: true
  kernel: bags.argmax
  differentiable: false
  batch: composed
  dtypes: [float]
  samples: {calls: ["x(4, 3), index(4, 5), fixed((index(1, 3) + 2).cumsum(0) - 2), 1"]}
