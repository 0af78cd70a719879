"""What layers add to their functions: state, modes, masks and the loop over time."""

import numpy as np
import pytest
from scipy.special import expit, softmax

import cygrad as torch
from cygrad import nn
from cygrad.nn.attention import SDPBackend, bias, sdpa_kernel
from cygrad.nn.functional import scaled_dot_product_attention
from cygrad.nn.utils import rnn
from cygrad.testing import assert_close


@pytest.fixture(autouse=True)
def float64():
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def array(tensor):
    return tensor.detach().numpy()


def close(actual, expected):
    expected = array(expected) if isinstance(expected, torch.Tensor) else expected
    np.testing.assert_allclose(array(actual), expected, atol=1e-12)


def gate_inputs(cell, x, h):
    w_ih, w_hh, b_ih, b_hh = map(array, cell.parameters())
    return array(x) @ w_ih.T + b_ih, array(h) @ w_hh.T + b_hh


def test_lstm_cell_follows_its_equations():
    cell, x, h, c = nn.LSTMCell(2, 3), torch.randn(4, 2), torch.randn(4, 3), torch.randn(4, 3)
    i, f, g, o = np.split(sum(gate_inputs(cell, x, h)), 4, -1)
    memory = expit(f) * array(c) + expit(i) * np.tanh(g)
    close(torch.stack(cell(x, (h, c))), [expit(o) * np.tanh(memory), memory])


def test_gru_cell_follows_its_equations():
    cell, x, h = nn.GRUCell(2, 3), torch.randn(4, 2), torch.randn(4, 3)
    (xr, xz, xn), (hr, hz, hn) = (np.split(each, 3, -1) for each in gate_inputs(cell, x, h))
    z = expit(xz + hz)
    close(cell(x, h), (1 - z) * np.tanh(xn + expit(xr + hr) * hn) + z * array(h))


@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
def test_a_packed_batch_equals_its_sequences_alone(kind):
    layer = kind(2, 3, 2, bidirectional=True)
    sequences = [torch.randn(length, 2) for length in (2, 4, 1, 2)]
    first = torch.randn(2, 4, 4, 3)

    def run(input, start):
        output, last = layer(input, tuple(start) if kind is nn.LSTM else start[0])
        return output, torch.stack(last) if kind is nn.LSTM else last[None]

    packed, last = run(rnn.pack_sequence(sequences, enforce_sorted=False), first)
    for i, output in enumerate(rnn.unpack_sequence(packed)):
        alone, last_alone = run(sequences[i], first[:, :, i])
        close(output, alone)
        close(last[:, :, i], last_alone)


@pytest.mark.parametrize("kind", [nn.GRU, nn.LSTM])
def test_recurrent_layers_have_second_derivatives(kind):
    layer, x = kind(2, 2, bidirectional=True), torch.randn(3, 2, 2, requires_grad=True)

    def run(x):
        return layer(rnn.pack_padded_sequence(x, [3, 1]))[0].data

    assert torch.autograd.gradcheck(run, x)
    assert torch.autograd.gradgradcheck(run, x)


def test_a_state_of_the_wrong_shape_is_not_broadcast():
    with pytest.raises(RuntimeError, match="hidden size"):
        nn.GRU(2, 3)(torch.ones(5, 4, 2), torch.ones(1, 1, 3))


@pytest.mark.parametrize("lengths", [[1, 2], [2, 0], [4, 1], [2]])
def test_bad_lengths_are_refused(lengths):
    with pytest.raises(RuntimeError, match="length"):
        rnn.pack_padded_sequence(torch.ones(3, 2), lengths)


def test_padding_and_packing():
    sequences = [torch.tensor([1, 2]), torch.tensor([3, 4, 5])]
    assert rnn.pad_sequence(sequences, True, 9, "left").tolist() == [[9, 1, 2], [3, 4, 5]]
    packed = rnn.pack_sequence(sequences, enforce_sorted=False)
    assert (packed.data.tolist(), packed.batch_sizes.tolist()) == ([3, 1, 4, 2, 5], [2, 2, 1])
    padded, lengths = rnn.pad_packed_sequence(packed, True, -1, total_length=4)
    assert (padded.tolist(), lengths.tolist()) == ([[1, 2, -1, -1], [3, 4, 5, -1]], [2, 3])


@pytest.mark.parametrize("need_weights", [False, True])
def test_attention_follows_its_equations(need_weights):
    layer, x = nn.MultiheadAttention(4, 2), torch.randn(3, 4)
    padding = torch.tensor([False, True, False])
    q, k, v = (array(x) @ array(layer.in_proj_weight).T).reshape(3, 3, 2, 2).transpose(1, 2, 0, 3)
    weights = softmax(q @ k.mT / 2**0.5 + [0, -np.inf, 0], -1)
    output, returned = layer(x, x, x, padding, need_weights)
    close(output, np.hstack(list(weights @ v)) @ array(layer.out_proj.weight).T)
    if need_weights:
        close(returned, weights.mean(0))


@pytest.mark.parametrize("is_causal", [False, True])
def test_a_masked_decoder_cannot_see_the_future(is_causal):
    model = nn.Transformer(4, 2, 1, 2, 6, batch_first=True).eval()
    source, target = torch.randn(2, 5, 4), torch.randn(2, 3, 4, requires_grad=True)
    mask = model.generate_square_subsequent_mask(3)
    model(source, target, tgt_mask=mask, tgt_is_causal=is_causal)[:, 1, 0].sum().backward()
    assert (target.grad != 0).any(2).tolist() == [[True, True, False]] * 2


def test_batch_norm_tracks_in_training_only():
    layer, batches = nn.BatchNorm1d(2, eps=0.5, momentum=None), torch.randn(3, 5, 2)
    for batch in batches:
        layer(batch)
    mean, var = batches.mean((0, 1)), batches.var(1).mean(0)
    close(layer.eval()(batches[0]), (batches[0] - mean) / (var + 0.5).sqrt())
    assert layer.num_batches_tracked.item() == 3


def test_convolution_pads_and_its_transpose_reaches_a_size():
    layer = nn.Conv1d(1, 1, 2, padding="same", padding_mode="circular", bias=False)
    nn.init.ones_(layer.weight)
    close(layer(torch.tensor([[1.0, 2.0, 4.0]])), [[3, 6, 5]])
    transposed, x = nn.ConvTranspose2d(1, 2, 3, 2), torch.ones(1, 3, 3)
    assert transposed(x, (7, 8)).shape == (2, 7, 8)
    with pytest.raises(ValueError, match="7 to 8"):
        transposed(x, (7, 9))


def test_the_padding_row_of_an_embedding_stays_zero():
    table = nn.Embedding(3, 1, padding_idx=-1)
    table(torch.tensor([0, 2, 0])).sum().backward()
    assert (table.weight[2].item(), table.weight.grad.tolist()) == (0, [[2], [0], [0]])


def test_dropout_acts_in_training_only():
    layer, x = nn.Dropout(0.5), torch.ones(100)
    assert set(layer(x).tolist()) == {0, 2}
    assert set(layer.eval()(x).tolist()) == {1}


def test_a_loss_keeps_its_weight_as_a_buffer():
    loss = nn.NLLLoss(torch.tensor([1.0, 3.0]), reduction="sum").float()
    assert loss(torch.tensor([[-1.0, -2.0]]).float(), torch.tensor([1])).item() == 6


def test_lazy_layers_keep_their_parameters_and_what_was_loaded():
    def make():
        return nn.Sequential(nn.LazyConv1d(2, 3), nn.LazyBatchNorm1d(), nn.LazyLinear(4)).eval()

    model, x = make().float(), torch.randn(2, 5, 6).float()
    before = list(model.parameters())
    with pytest.raises(ValueError, match="uninitialized"):
        nn.init.zeros_(before[0])
    output = model(x)
    assert all(a is b for a, b in zip(before, model.parameters(), strict=True))
    assert [type(each) for each in model] == [nn.Conv1d, nn.BatchNorm1d, nn.Linear]
    other = make().float()
    other.load_state_dict(model.state_dict())
    assert torch.equal(other(x), output)


def test_adaptive_softmax_scores_targets_by_a_whole_distribution():
    layer, x = nn.AdaptiveLogSoftmaxWithLoss(8, 6, [2, 4], 2.0), torch.randn(6, 8)
    close(layer.log_prob(x).exp().sum(1), 1)
    close(layer(x, torch.arange(6)).output, layer.log_prob(x).diagonal())


def test_attention_as_a_function_equals_the_layer():
    layer, x = nn.MultiheadAttention(4, 2), torch.randn(3, 2, 4)
    w_in, b_in, w_out, b_out = layer.parameters()
    arguments = 4, 2, w_in, b_in, None, None, False, 0.0, w_out, b_out
    close(nn.functional.multi_head_attention_forward(x, x, x, *arguments)[0], layer(x, x, x)[0])


def test_the_attention_function_takes_extra_sources_as_vectors():
    x, layer = torch.randn(3, 2, 4), nn.MultiheadAttention(4, 2, add_bias_kv=True)
    extras = layer.bias_k.view(4), layer.bias_v.view(4)
    weights = layer.in_proj_weight, layer.in_proj_bias, *extras, False, 0.0
    found, _ = nn.functional.multi_head_attention_forward(
        x, x, x, 4, 2, *weights, *layer.out_proj.parameters()
    )
    assert found.allclose(layer(x, x, x)[0])


def test_causal_biases():
    query, key = torch.randn(2, 3, 4), torch.randn(2, 5, 4)
    with sdpa_kernel(SDPBackend.MATH):
        whole = scaled_dot_product_attention(key, key, key, is_causal=True)
    last = scaled_dot_product_attention(key[:, 2:], key, key, bias.causal_lower_right(3, 5))
    assert_close(last, whole[:, 2:])
    first = scaled_dot_product_attention(query, key, key, attn_mask=bias.causal_upper_left(3, 5))
    assert_close(first, scaled_dot_product_attention(query, key, key, is_causal=True))
