"""Puts opsmith's ops into a pretrained Llama, and compares it with the model as it comes.

To use them in your own code, copy `patched` and the four functions below it.
"""

import argparse
import codecs
import contextlib
import io
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch._dynamo.utils import counters
from training import Training, compare, parse_options, report, train, with_and_without
from transformers import AutoTokenizer, logging
from transformers.loss import loss_utils
from transformers.models.llama import modeling_llama as llama

from opsmith import ops


@contextlib.contextmanager
def patched() -> Iterator[None]:
    """Inside it, every Llama of transformers runs on opsmith. Its weights stay as they are."""
    with (
        patch.object(llama.LlamaRMSNorm, "forward", norm),
        patch.object(llama.LlamaMLP, "forward", feed_forward),
        patch.object(llama, "apply_rotary_pos_emb", rotate),
        patch.object(loss_utils, "fixed_cross_entropy", mean_loss),
    ):
        yield


def norm(self: Any, x: Tensor) -> Tensor:
    return ops.llama_rms_norm(x, self.weight, self.variance_epsilon)


def feed_forward(self: Any, x: Tensor) -> Any:
    gate, up = self.gate_proj(x), self.up_proj(x)
    is_silu = self.config.hidden_act == "silu"
    return self.down_proj(ops.swiglu(gate, up) if is_silu else self.act_fn(gate) * up)


def rotate(
    query: Tensor, key: Tensor, cos: Tensor, sin: Tensor, unsqueeze_dim: int = 1
) -> tuple[Tensor, Tensor]:
    # transformers holds each angle twice. The op takes it once, and broadcasts it over the heads.
    cos, sin = (x[..., : x.shape[-1] // 2].unsqueeze(unsqueeze_dim) for x in (cos, sin))
    return ops.rope(query, cos, sin), ops.rope(key, cos, sin)


def mean_loss(
    logits: Tensor,
    target: Tensor,
    num_items_in_batch: Tensor | int | None = None,
    ignore_index: int = -100,
    **_: Any,
) -> Tensor:
    count = (target != ignore_index).sum() if num_items_in_batch is None else num_items_in_batch
    return ops.cross_entropy(logits, target, ignore_index=ignore_index).sum() / count


QUESTION = "What is the capital of France, and what is it known for?"


@dataclass
class Outcome:
    logits: Any
    answer: str
    training: Training


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a Llama's name or folder")
    add("--backend", default="inductor", help="for torch.compile, or none (default: inductor)")
    options = parse_options(parser, steps=20, batch=1, tokens=32)

    logging.disable_progress_bar()
    ours, theirs = with_and_without(patched(), run, options)
    compare("The logits", ours.logits, theirs.logits, 1e-4)
    if ours.answer != theirs.answer:
        sys.exit(f"The answers differ: {ours.answer!r} and {theirs.answer!r}")
    print(f"Both answer: {ours.answer!r}")
    report(ours.training, theirs.training)
    if options.backend != "none":
        with patched():
            check_compiled(options)


def run(options: argparse.Namespace) -> Outcome:
    model, tokenizer = load(options.model)
    chat = [{"role": "user", "content": QUESTION}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    with torch.no_grad():
        logits = model(**prompt).logits.numpy()
    tokens = model.generate(**prompt, max_new_tokens=24, do_sample=False)
    answer = tokenizer.decode(tokens[0, prompt.input_ids.shape[1] :])
    return Outcome(logits, answer, train(model, batches(tokenizer, options), 2e-5))


def check_compiled(options: argparse.Namespace) -> None:
    model, tokenizer = load(options.model)
    tokens = batches(tokenizer, options)[0]

    def loss_and_gradients() -> list[Tensor]:
        loss = model(tokens, labels=tokens, use_cache=False).loss
        return [loss.detach(), *torch.autograd.grad(loss, list(model.parameters()))]

    eager = loss_and_gradients()
    # With `fullgraph`, a graph break is an error. The blocks are alike, so they share one graph.
    settings: dict[str, Any] = {"fullgraph": True, "backend": options.backend}
    for block in (*model.model.layers, model.model.norm):
        block.compile(**settings)
    model.loss_function = torch.compile(model.loss_function, **settings)
    compiled = loss_and_gradients()
    print(f"\nCompiled with no graph break, into {counters['stats']['unique_graphs']} graphs")
    compare("Their loss and gradients", compiled, eager, 1e-3)


def load(name: str) -> tuple[Any, Any]:
    model = llama.LlamaForCausalLM.from_pretrained(name, dtype=torch.float32)
    return model, AutoTokenizer.from_pretrained(name)


def batches(tokenizer: Any, options: argparse.Namespace) -> Tensor:
    """The Zen of Python, over and over: a text that needs no download."""
    with contextlib.redirect_stdout(io.StringIO()):
        import this
    text = torch.tensor(tokenizer(codecs.decode(this.s, "rot13")).input_ids)
    count = options.steps * options.batch * options.tokens
    return text[torch.arange(count) % len(text)].view(options.steps, options.batch, -1)


if __name__ == "__main__":
    main()
