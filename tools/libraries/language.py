"""Libraries for language models. Those that load published weights need the network."""

from importlib import import_module
from typing import Any

import torch

from tools.libraries._common import Results, descend, initialised

_TEXT = (torch.arange(8)[:, None] * 11 + 3 * torch.arange(24)) % 90 + 3


def _small_llama() -> Any:
    library = import_module("transformers")
    config = library.LlamaConfig(
        vocab_size=96, hidden_size=64, intermediate_size=128, num_hidden_layers=2,
        num_attention_heads=4, num_key_value_heads=2, eos_token_id=None, pad_token_id=0,
    )  # fmt: skip
    return library.LlamaForCausalLM(config)


def _trained(model: Any) -> list[Any]:
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    losses = [descend(optimizer, model(input_ids=_TEXT, labels=_TEXT).loss) for _ in range(40)]
    return [*losses, model.eval().generate(_TEXT[:1, :4], max_new_tokens=16, do_sample=False)]


def transformers() -> Results:
    yield "Llama", _trained(initialised(_small_llama(), 0.1))


def peft() -> Results:
    library = import_module("peft")
    config = library.LoraConfig(r=4, target_modules=["q_proj", "v_proj"], task_type="CAUSAL_LM")
    model = initialised(library.get_peft_model(_small_llama(), config), 0.1)
    yield "LoRA", [*_trained(model), model.merge_and_unload()(_TEXT[:1]).logits]


def _continued(name: str, dtype: Any) -> Results:
    library = import_module("transformers")
    model = library.AutoModelForCausalLM.from_pretrained(name, dtype=dtype, use_kernels=False)
    prompt = library.AutoTokenizer.from_pretrained(name)(
        "The capital of France is", return_tensors="pt"
    )
    assert model.dtype is dtype
    with torch.no_grad():
        loss = model(**prompt, labels=prompt["input_ids"]).loss
    # In bfloat16 the two likeliest fifth tokens tie, so rounding would choose between them.
    yield name, [loss, model.generate(**prompt, max_new_tokens=4, do_sample=False)]


def distilgpt2() -> Results:
    return _continued("distilbert/distilgpt2", torch.float32)


def smollm2() -> Results:
    return _continued("HuggingFaceTB/SmolLM2-135M-Instruct", torch.bfloat16)
