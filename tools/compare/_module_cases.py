"""Pairs of a module and its arguments, as text that `modules.scope` gives the names for."""

RANDOM_IN_TRAINING = "Dropout|RReLU|dropout=0.5"
# These compute nothing by themselves.
ABSTRACT = {
    "Module", "ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "RNNBase",
    "RNNCellBase",
}  # fmt: skip

CASES: list[tuple[str, str]] = []


def add(arguments: str, *constructors: str) -> None:
    CASES.extend((each, arguments) for each in constructors)


add(
    "3 * x(2, 4, 3)",
    "Identity(1)", "Linear(3, 2)", "Linear(3, 2, bias=False)", "LazyLinear(2)", "ReLU()",
    "ReLU(True)", "ReLU6()", "SELU()", "SiLU(True)", "Mish()", "Hardsigmoid()", "Hardswish()",
    "LeakyReLU(0.2, True)", "ELU(0.7)", "CELU(0.7)", "Threshold(0.5, 2.0)", "Hardtanh(-2, 0.5)",
    "RReLU(0.1, 0.4)", "Sigmoid()", "Tanh()", "LogSigmoid()", "Softsign()", "Tanhshrink()",
    "GELU()", "GELU('tanh')", "GLU(1)", "Softplus(2, 3)", "Hardshrink(1)", "Softshrink(1)",
    "Softmax(1)", "Softmin(2)", "LogSoftmax(0)", "Softmax2d()", "PReLU()", "PReLU(4, 0.1)",
    "Dropout(0.3)", "Dropout1d()", "AlphaDropout()", "FeatureAlphaDropout()", "Flatten()",
    "Unflatten(1, (2, 2))", "LayerNorm(3)", "LayerNorm((4, 3), 0.1, bias=False)",
    "LayerNorm(3, elementwise_affine=False)", "RMSNorm(3)", "RMSNorm((4, 3), 0.1, False)",
    "GroupNorm(2, 4, 0.1)", "LocalResponseNorm(2, 0.1)", "GroupNorm(2, 4, bias=False)",
    "ChannelShuffle(2)", "Upsample(5, mode='linear')",
    "Sequential(Linear(3, 5), Tanh(), Sequential(Linear(5, 2)))",
)  # fmt: skip
for prefix in ("utils", "utils.parametrizations"):
    add(
        "x(2, 4, 3)",
        f"{prefix}.weight_norm(Conv1d(4, 3, 2))",
        f"{prefix}.weight_norm(Linear(3, 2), dim=None)",
        f"{prefix}.weight_norm(Linear(3, 2), 'bias')",
        f"{prefix}.spectral_norm(Linear(3, 4), n_power_iterations=2)",
        f"{prefix}.spectral_norm(ConvTranspose1d(4, 3, 2))",
    )
add("x(2, 3)", "utils.parametrize.register_parametrization(Linear(3, 2), 'weight', Softplus())")
add("x(4, 3), x(4, 2)", "Bilinear(3, 2, 5)")
add("x(4, 3), x(4, 3)", "PairwiseDistance(3, 0.1, True)", "CosineSimilarity(0)")
add("x(5, 3)", "BatchNorm1d(3)")

for n, size in ((1, "7"), (2, "6, 5"), (3, "4, 5, 4")):
    add(
        f"x(2, 4, {size})",
        f"Conv{n}d(4, 2, 3, 2, 1)", f"Conv{n}d(4, 6, 2, 1, 'same', 3, 2, False)",
        f"Conv{n}d(4, 2, 2, padding='same', padding_mode='reflect')", f"LazyConv{n}d(2, 3)",
        f"Conv{n}d(4, 2, 3, padding=1, padding_mode='circular')", f"LazyConvTranspose{n}d(2, 2)",
        f"ConvTranspose{n}d(4, 2, 3, 2, 1, 1, 2, dilation=2)", f"MaxPool{n}d(2)",
        f"MaxPool{n}d(3, 2, 1, ceil_mode=True)", f"MaxPool{n}d(2, 1, 0, 2, True)",
        f"AvgPool{n}d(2)", f"AvgPool{n}d(3, 2, 1, True, False)", f"LPPool{n}d(2, 2, 1)",
        f"AdaptiveAvgPool{n}d(3)", f"AdaptiveMaxPool{n}d(3, True)", f"BatchNorm{n}d(4, 0.1, 0.3)",
        f"LazyBatchNorm{n}d()", f"BatchNorm{n}d(4, momentum=None, bias=False)",
        f"BatchNorm{n}d(4, 0.1, 0.1, False, False)", f"InstanceNorm{n}d(4)",
        f"InstanceNorm{n}d(4, 0.1, 0.3, True, True)", f"LazyInstanceNorm{n}d()",
        f"ConstantPad{n}d(1, 2.5)", f"ZeroPad{n}d({(1, 2) * n})", f"ReflectionPad{n}d(2)",
        f"ReplicationPad{n}d(2)", f"CircularPad{n}d(1)", f"Dropout{n}d()",
        "Upsample(scale_factor=2)",
    )  # fmt: skip
    add(f"x(4, {size})", f"Conv{n}d(4, 2, 3)", f"InstanceNorm{n}d(4, affine=True)")
    add(f"x(1, 2, *{(3,) * n}), {(8,) * n}", f"ConvTranspose{n}d(2, 2, 3, 2)")
    add(f"*MaxPool{n}d(2, return_indices=True)(x(2, 2, {size})), [{size}]", f"MaxUnpool{n}d(2)")
add(
    "x(2, 4, 6, 4)",
    "PixelShuffle(2)", "PixelUnshuffle(2)", "Unfold(2, 2, 1, 2)", "UpsamplingNearest2d((7, 9))",
    "UpsamplingBilinear2d(scale_factor=1.5)", "AvgPool2d(2, divisor_override=3)",
    "Upsample(None, (1.3, 2.0), 'bicubic', False, True)",
    "Conv2d(4, 2, (3, 2), padding=(2, 1), padding_mode='replicate')",
    "FractionalMaxPool2d(2, 3, _random_samples=const(2, 4, 2))",
)  # fmt: skip
add("x(1, 2, 5, 6, 6)", "FractionalMaxPool3d(2, None, 0.5, _random_samples=const(1, 2, 3))")
add("x(2, 8, 6)", "Fold((3, 4), 2)")

add(
    "index(5, 3, 4)",
    "Embedding(5, 3)", "Embedding(5, 3, -2, 1.0, 1.0, True)", "EmbeddingBag(5, 3, padding_idx=1)",
    "Embedding.from_pretrained(const(5, 2), False, 1)", "EmbeddingBag(5, 3, mode='max')",
)  # fmt: skip
add("index(5, 6), t([0, 2, 6]), x(6)", "EmbeddingBag(5, 3, mode='sum', include_last_offset=True)")

add(
    "x(4, 3), x(4, 3)",
    "L1Loss()", "MSELoss()", "MSELoss(False)", "MSELoss(reduce=False)", "SmoothL1Loss(beta=0.5)",
    "HuberLoss('sum', 0.5)", "KLDivLoss(reduction='batchmean', log_target=True)",
)  # fmt: skip
add(
    "p(4, 3), const(4, 3)",
    "BCELoss(const(3))", "BCEWithLogitsLoss(const(3), pos_weight=const(3))", "CrossEntropyLoss()",
    "PoissonNLLLoss(False, True, eps=0.1)", "MultiLabelSoftMarginLoss(const(3))",
)  # fmt: skip
add(
    "x(6, 3), index(3, 6)",
    "NLLLoss(const(3), ignore_index=1)", "MultiMarginLoss(2, 0.5, const(3))",
    "CrossEntropyLoss(const(3), ignore_index=0, reduction='sum', label_smoothing=0.2)",
)  # fmt: skip
add("x(9, 8), index(7, 9)", "AdaptiveLogSoftmaxWithLoss(8, 7, [2, 4], 2.0, True)")
add("x(5), signs(5)", "SoftMarginLoss()", "HingeEmbeddingLoss(0.5)")
add("x(5), x(5), signs(5)", "MarginRankingLoss(0.5)")
add("x(5, 3), x(5, 3), signs(5)", "CosineEmbeddingLoss(0.1)")
add("x(2, 3), t([[2, -1, 0], [0, 1, -1]])", "MultiLabelMarginLoss()")
add("x(4, 3), x(4, 3), p(4, 3)", "GaussianNLLLoss(full=True, eps=0.3)")
add(
    "x(4, 3), x(4, 3), x(4, 3)",
    "TripletMarginLoss(2.0, 3.0, swap=True)",
    "TripletMarginWithDistanceLoss(distance_function=CosineSimilarity(), margin=2.0)",
)
add("x(6, 2, 4).log_softmax(2), index(3, 2, 3), (6, 5), (3, 2)", "CTCLoss(3, 'sum', True)")

for kind, state in (("RNN", "x({})"), ("GRU", "x({})"), ("LSTM", "(x({0}), x({0}))")):
    deep = f"{kind}(3, 4, 2, bidirectional=True, batch_first=True)"
    add("x(5, 2, 3)", f"{kind}(3, 4)", f"{kind}(3, 4, 2, bias=False, dropout=0.5)", deep)
    add(f"x(2, 5, 3), {state.format('4, 2, 4')}", deep)
    add(f"x(5, 3), {state.format('4, 4')}", deep)
    add("pack_sequence([x(3, 3), x(3, 3), x(1, 3)])", deep)
    add(
        f"pack_padded_sequence(x(5, 3, 3), [2, 4, 1], False, False), {state.format('4, 3, 4')}",
        deep,
    )
    add("x(2, 3)", f"{kind}Cell(3, 4)", f"{kind}Cell(3, 4, False)")
    add(f"x(2, 3), {state.format('2, 4')}", f"{kind}Cell(3, 4)")
    add(f"x(3), {state.format('4')}", f"{kind}Cell(3, 4)")
add("x(5, 2, 3)", "RNN(3, 4, 2, 'relu')", "LSTM(3, 4, 2, bidirectional=True, proj_size=2)")
add("x(2, 3)", "RNNCell(3, 4, nonlinearity='relu')")
add("pad_packed_sequence(pack_sequence([x(1, 2), x(3, 2)], False), True, 7.0, 4)", "Identity()")
add("unpack_sequence(pack_sequence([x(1, 2), x(3, 2), x(2, 2)], False))", "Identity()")
add("pad_sequence([x(1, 2), x(3, 2)], True, 7.0, 'left')", "Identity()")

PADDING = "t([[False] * 5, [False] * 3 + [True] * 2])"
for weights in ("need_weights=False", "need_weights=True", "average_attn_weights=False"):
    extras = "MultiheadAttention(6, 2, add_bias_kv=True, add_zero_attn=True)"
    add(f"*[x(3, 2, 6)] * 3, {weights}", "MultiheadAttention(6, 3, batch_first=True)", extras)
    add(
        f"*[x(3, 2, 6)] * 3, attn_mask=later(3, 3), is_causal=True, {weights}",
        "MultiheadAttention(6, 2)",
    )
    add(f"x(3, 6), x(5, 6), x(5, 6), {PADDING}[1], attn_mask=later(2, 3, 5), {weights}", extras)
    add(
        f"x(3, 2, 6), x(5, 2, 4), x(5, 2, 1), const(2, 5), attn_mask=x(4, 3, 5), {weights}",
        "MultiheadAttention(6, 2, bias=False, kdim=4, vdim=1)",
    )
add(
    "functional.multi_head_attention_forward(x(3, 2, 4), x(5, 2, 3), x(5, 2, 2), 4, 2, None, x(12),"
    f"x(1, 1, 4), x(1, 1, 4), True, 0.5, x(4, 4), x(4), False, {PADDING}, True, later(3, 5), True,"
    "x(4, 4), x(4, 3), x(4, 2))",
    "Identity()",
)
ENCODER = "TransformerEncoderLayer(6, 2, 5, 0.0, 'gelu', 0.1, True, True, False)"
DECODER = "TransformerDecoderLayer(6, 2, 5, 0.0)"
add(
    f"x(2, 5, 6), later(5, 5), {PADDING}",
    ENCODER,
    f"TransformerEncoder({ENCODER}, 2, LayerNorm(6))",
)
add(
    f"x(3, 2, 6), x(5, 2, 6), later(3, 3), later(3, 5), None, {PADDING}, True",
    DECODER,
    f"TransformerDecoder({DECODER}, 2)",
)
CAUSAL = "Transformer.generate_square_subsequent_mask(3)"
add(
    f"x(5, 2, 6), x(3, 2, 6), None, {CAUSAL}, None, {PADDING}",
    "Transformer(6, 2, 2, 1, 5, 0.0)",
    "Transformer(6, 2, 1, 1, 5, dropout=0.5, norm_first=True)",
)
