"""Replaces the CPU path of transformers' Mamba with two ops, and compares the two models.

To use them in your own code, copy `patched` and the three functions below it.
"""

import argparse
import contextlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import torch
import torch.nn.functional as F
from torch import Tensor
from training import Training, compare, parse_options, positive, report, train, with_and_without
from transformers import logging
from transformers.activations import ACT2FN
from transformers.models.mamba import modeling_mamba as mamba

from opsmith import ops


@contextlib.contextmanager
def patched() -> Iterator[None]:
    """Inside it, every Mamba of transformers runs its sequences on opsmith."""
    with (
        patch.object(mamba, "causal_conv1d_fn", convolve),
        patch.object(mamba, "mamba_selective_scan", scan),
    ):
        yield


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None, activation: str) -> Any:
    bias = weight.new_zeros(len(weight)) if bias is None else bias
    return ACT2FN[activation](ops.causal_conv1d(x, weight, bias)).to(x.dtype)


def scan(
    x: Tensor,
    dt: Tensor,
    A: Tensor,
    B: Tensor,
    C: Tensor,
    D: Tensor,
    z: Tensor,
    delta_bias: Tensor,
    delta_softplus: bool,
    return_last_state: bool,
    **_: Any,
) -> Tensor | tuple[Tensor, Tensor]:
    # transformers has the steps last, and the op has them first.
    u, delta, b, c, gate = x.mT, dt.mT + delta_bias, B.mT, C.mT, z.mT
    delta = F.softplus(delta) if delta_softplus else delta
    if return_last_state:
        y, state = scan_with_state(u, delta, A, b, c)
    else:
        y = ops.selective_scan(u, delta, A, b, c)
    gated = ops.swiglu(gate, y + u * D).mT
    return (gated, state) if return_last_state else gated


def scan_with_state(
    u: Tensor, delta: Tensor, a: Tensor, b: Tensor, c: Tensor
) -> tuple[Tensor, Tensor]:
    """Also gives the last state, for the cache.

    A step whose delta is 0 leaves the state alone, and a one-hot `c` reads one column of it. So
    a few such steps at the end read it all.
    """
    batch, steps, states = c.shape
    u, delta, b = (F.pad(x, (0, 0, 0, states)) for x in (u, delta, b))
    one_hot = torch.eye(states, dtype=c.dtype, device=c.device).expand(batch, -1, -1)
    y = ops.selective_scan(u, delta, a, b, torch.cat([c, one_hot], 1))
    return y[:, :steps], y[:, steps:].mT.contiguous()


@dataclass
class Outcome:
    logits: Any
    gradients: list[Any]
    generated: list[list[int]]
    generated_logits: Any
    training: Training


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--hidden", type=positive, default=256, help="the model's width (default: 256)")
    add("--layers", type=positive, default=2, help="its depth (default: 2)")
    options = parse_options(parser, steps=5, batch=2, tokens=128)

    # It warns of each kernel for GPUs that is not installed.
    logging.set_verbosity_error()
    ours, theirs = with_and_without(patched(), run, options)
    compare("The logits", ours.logits, theirs.logits, 1e-4)
    compare("The gradients", ours.gradients, theirs.gradients, 1e-4)
    if ours.generated != theirs.generated:
        sys.exit(f"The generated tokens differ: {ours.generated} and {theirs.generated}")
    compare("With a cache, the logits", ours.generated_logits, theirs.generated_logits, 1e-4)
    report(ours.training, theirs.training)


def run(options: argparse.Namespace) -> Outcome:
    torch.manual_seed(0)
    config = mamba.MambaConfig(
        vocab_size=1024, hidden_size=options.hidden, num_hidden_layers=options.layers
    )
    model = mamba.MambaForCausalLM(config).eval()
    batches = torch.randint(1, config.vocab_size, (options.steps, options.batch, options.tokens))

    output = model(batches[0], labels=batches[0], use_cache=False)
    gradients = torch.autograd.grad(output.loss, list(model.parameters()))
    prompt = {"input_ids": batches[0], "attention_mask": torch.ones_like(batches[0])}
    generated = model.generate(
        **prompt, max_new_tokens=8, output_logits=True, return_dict_in_generate=True
    )
    return Outcome(
        output.logits.detach().numpy(),
        [gradient.numpy() for gradient in gradients],
        generated.sequences[:, options.tokens :].tolist(),
        torch.stack(generated.logits).numpy(),
        train(model, batches, 1e-3),
    )


if __name__ == "__main__":
    main()
