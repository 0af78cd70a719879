"""The programs whose work is counted. Each maker returns a step."""

import cygrad as torch
from cygrad import nn
from cygrad.nn import functional


def unset(*shape, dtype=torch.float32, grad=True):
    return torch.empty(shape, dtype=dtype, device="cuda", requires_grad=grad)


def both_passes(function, *inputs):
    """Forward, then backward from a dense gradient to the inputs and a module's parameters."""
    leaves = [*inputs, *(function.parameters() if isinstance(function, nn.Module) else ())]
    leaves = [each for each in leaves if each.requires_grad]

    def step():
        output = function(*inputs)
        output = output[0] if isinstance(output, tuple) else output
        torch.autograd.grad(output, leaves, torch.empty_like(output))

    return step


def layer(module, *shape, dtype=torch.float32):
    return both_passes(module.to("cuda", dtype), unset(*shape, dtype=dtype))


class Block(nn.Module):
    def __init__(self, width, heads, dropout):
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.first, self.second = nn.LayerNorm(width), nn.LayerNorm(width)
        self.split, self.join = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        parts = self.split(self.first(x)).split(x.shape[-1], -1)
        heads = [each.unflatten(-1, (self.heads, -1)).transpose(1, 2) for each in parts]
        mixed = functional.scaled_dot_product_attention(*heads, None, self.dropout, True)
        x = x + self.join(mixed.transpose(1, 2).contiguous().flatten(2))
        return x + self.down(functional.gelu(self.up(self.second(x)), approximate="tanh"))


class Gpt2(nn.Module):
    def __init__(self, dropout=0.0, words=50257, length=1024, width=768, heads=12, depth=12):
        super().__init__()
        self.words, self.places = nn.Embedding(words, width), nn.Embedding(length, width)
        self.blocks = nn.Sequential(*[Block(width, heads, dropout) for _ in range(depth)])
        self.last = nn.LayerNorm(width)

    def forward(self, tokens, targets):
        x = self.words(tokens) + self.places(torch.arange(tokens.shape[1], device=tokens.device))
        logits = functional.linear(self.last(self.blocks(x)), self.words.weight)
        return functional.cross_entropy(logits.flatten(0, 1), targets.flatten())


def gpt2(dropout=0.0):
    with torch.device("cuda"):
        return Gpt2(dropout)


def with_gradients(model):
    for each in model.parameters():
        each.grad = torch.empty_like(each)
    return list(model.parameters())


def gpt2_step(autocast=None, dropout=0.0, dtype=torch.float32):
    model, tokens = gpt2(dropout).to(dtype), unset(8, 1024, dtype=torch.int64, grad=False)
    optimizer = torch.optim.AdamW(model.parameters())

    def step():
        with torch.autocast("cuda", autocast or torch.float16, enabled=autocast is not None):
            loss = model(tokens, tokens)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

    return step


def attention(dtype, causal=False, shape=(8, 32, 4096, 128), dropout=0.0, masked=False):
    mask = unset(shape[-2], dtype=dtype, grad=False) if masked else None

    def attend(*inputs):
        return functional.scaled_dot_product_attention(*inputs, mask, dropout, causal)

    return both_passes(attend, *[unset(*shape, dtype=dtype) for _ in range(3)])


def picked_loss(function, dtype=torch.float32, shape=(8192, 50257)):
    targets = unset(shape[0], *shape[2:], dtype=torch.int64, grad=False)
    return both_passes(function, unset(*shape, dtype=dtype), targets)


def clipping():
    params = with_gradients(gpt2())
    return lambda: nn.utils.clip_grad_norm_(params, 1.0)


def optimiser(make, dtype=torch.float32, **options):
    return make(with_gradients(gpt2().to(dtype)), **options).step


def joining(join, count, dtype=torch.float32):
    parts = [unset(64, 32, dtype=dtype, grad=False) for _ in range(count)]
    return lambda: join(parts, 1)


def solving(function, *shapes, dtype=torch.float32):
    return both_passes(function, *[unset(*shape, dtype=dtype) for shape in shapes])


def top(k, *shape, dtype=torch.float32):
    return both_passes(lambda x: x.topk(k), unset(*shape, dtype=dtype))


def transfers():
    torch.ones(1).cuda()
    torch.ones(1 << 20).cuda()  # Too large to be staged, so it waits.
    unset(1, grad=False).item()
    torch.cuda.synchronize()


CONTROL = "transfers"  # It does what no other program may.
IMAGES = (32, 64, 56, 56)  # 25 MB.
HALF, BRAIN, DOUBLE = torch.float16, torch.bfloat16, torch.float64
PROGRAMS = {
    CONTROL: lambda: transfers,
    "layer norm": lambda: layer(nn.LayerNorm(768), 8, 1024, 768),
    "layer norm in bfloat16": lambda: layer(nn.LayerNorm(4097), 8, 64, 4097, dtype=BRAIN),
    "RMS norm": lambda: layer(nn.RMSNorm(768), 8, 1024, 768),
    "batch norm": lambda: layer(nn.BatchNorm2d(64), *IMAGES),
    "batch norm in float16": lambda: layer(nn.BatchNorm2d(512), 64, 512, 7, 7, dtype=HALF),
    "batch norm of vectors": lambda: layer(nn.BatchNorm1d(1024), 8192, 1024),
    "group norm": lambda: layer(nn.GroupNorm(32, 64), 2, 64, 256, 256),
    "instance norm": lambda: layer(nn.InstanceNorm2d(64, 1e-5, 0.1, True, True), *IMAGES),
    "AdamW": lambda: optimiser(torch.optim.AdamW),
    "AdamW in bfloat16": lambda: optimiser(torch.optim.AdamW, BRAIN),
    "AdamW with a tensor for its rate": lambda: optimiser(torch.optim.AdamW, lr=torch.tensor(0.1)),
    "NAdam": lambda: optimiser(torch.optim.NAdam),
    "SGD in float64": lambda: optimiser(torch.optim.SGD, DOUBLE, momentum=0.9),
    "clipping": clipping,
    "GPT-2": gpt2_step,
    "GPT-2 in bfloat16": lambda: gpt2_step(dtype=BRAIN),
    "GPT-2 under autocast, with dropout": lambda: gpt2_step(BRAIN, dropout=0.1),
    "float16 attention": lambda: attention(HALF),
    "bfloat16 attention": lambda: attention(BRAIN, causal=True, dropout=0.1),
    "float64 attention": lambda: attention(DOUBLE, shape=(1, 2, 20000, 64), masked=True),
    "3 x 3 convolution": lambda: layer(nn.Conv2d(64, 64, 3, padding=1), *IMAGES),
    "depthwise convolution": lambda: layer(nn.Conv2d(96, 96, 7, 1, 3, groups=96), 122, 96, 56, 56),
    "convolution of one volume": lambda: layer(nn.Conv3d(8, 8, 3), 1, 8, *[128] * 3, dtype=HALF),
    "convolution of a thin volume": lambda: layer(nn.Conv3d(32, 32, 3, 1, 1), 1, 32, 3, 256, 256),
    "convolution of one line": lambda: layer(nn.Conv2d(64, 64, (1, 31)), 1, 64, 1, 100_030),
    "dilated convolution": lambda: layer(nn.Conv2d(2048, 256, 3, 1, 12, 12), 1, 2048, 64, 256),
    "dilated convolution of a signal": lambda: layer(
        nn.Conv1d(256, 256, 3, dilation=16384), 1, 256, 100_000
    ),
    "patches": lambda: layer(nn.Conv2d(64, 64, 16, 16), 1, 64, 128, 32768),
    "depthwise convolution in bfloat16": lambda: layer(
        nn.Conv1d(64, 64, 31, groups=64), 32, 64, 4096, dtype=BRAIN
    ),
    "max pooling": lambda: layer(nn.MaxPool2d(3, 2, 1), *IMAGES),
    "adaptive max pooling": lambda: layer(nn.AdaptiveMaxPool2d(5), *IMAGES, dtype=HALF),
    "topk": lambda: top(50, 64, 50257),
    "topk of one long row": lambda: top(100, 10**7, dtype=DOUBLE),
    "topk of short rows": lambda: top(2, 65536, 8, dtype=BRAIN),
    "solve": lambda: solving(torch.linalg.solve, (512, 512), (512, 8)),
    "inv": lambda: solving(torch.linalg.inv, (4096, 8, 8), dtype=DOUBLE),
    "solve_ex": lambda: solving(torch.linalg.solve_ex, (9, 64, 64), (9, 64), dtype=torch.cfloat),
    "inv_ex": lambda: solving(torch.linalg.inv_ex, (512, 512)),
    "cross entropy": lambda: picked_loss(functional.cross_entropy),
    "cross entropy of images": lambda: picked_loss(functional.cross_entropy, HALF, IMAGES),
    "nll_loss": lambda: picked_loss(functional.nll_loss, DOUBLE, (8192, 1000)),
    "LSTM": lambda: layer(nn.LSTM(512, 512), 100, 64, 512),
    "GRU": lambda: layer(nn.GRU(512, 512), 100, 64, 512, dtype=DOUBLE),
    "small LSTM": lambda: layer(nn.LSTM(64, 64), 100, 64, 64),
    "small GRU": lambda: layer(nn.GRU(64, 64), 100, 64, 64),
    "small RNN": lambda: layer(nn.RNN(64, 64), 100, 64, 64),
    "LSTMCell": lambda: layer(nn.LSTMCell(512, 512), 64, 512),
    "cat": lambda: joining(torch.cat, 80),
    "stack": lambda: joining(torch.stack, 3, torch.int8),
    "linspace": lambda: lambda: torch.linspace(0, 1, 10**6, dtype=DOUBLE, device="cuda"),
}
