"""What both examples measure: a training run, with the ops and without them."""

import argparse
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from statistics import median
from typing import Any, TypeVar

import torch

Result = TypeVar("Result")


@dataclass
class Training:
    losses: list[float]
    step_seconds: float
    """The median of all but the first, which also allocates the optimiser's state."""
    peak_bytes: int
    """The most memory that the process has held."""


def parse_options(
    parser: argparse.ArgumentParser, steps: int, batch: int, tokens: int
) -> argparse.Namespace:
    """Adds the sizes of the run, with these defaults, to a script's own options."""
    add = parser.add_argument
    add("--steps", type=positive, default=steps, help=f"of training (default: {steps})")
    add("--batch", type=positive, default=batch, help=f"sequences in a step (default: {batch})")
    add("--tokens", type=positive, default=tokens, help=f"in a sequence (default: {tokens})")
    options = parser.parse_args()
    if options.tokens < 2:
        parser.error("a loss needs at least 2 tokens")
    return options


def with_and_without(
    patch: AbstractContextManager[None], run: Callable[..., Result], *args: Any
) -> tuple[Result, Result]:
    """Each side has a process of its own, and so its own peak of memory.

    Call it before this process computes anything: PyTorch's threads do not survive a fork.
    """

    def in_new_process() -> Result:
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
            return child.submit(run, *args).result()

    without = in_new_process()
    with patch:
        return in_new_process(), without


def train(model: Any, batches: Iterable[torch.Tensor], learning_rate: float) -> Training:
    optimiser = torch.optim.AdamW(model.train().parameters(), learning_rate, fused=True)
    losses, seconds = [], []
    for tokens in batches:
        start = time.perf_counter()
        loss = model(tokens, labels=tokens, use_cache=False).loss
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        seconds.append(time.perf_counter() - start)
        losses.append(loss.item())
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    return Training(losses, median(seconds[1:] or seconds), peak)


def compare(what: str, ours: Any, theirs: Any, tolerance: float) -> None:
    """Ends the script unless two tensors, or lists of them, agree to a share of their size."""
    pairs = zip(ours, theirs, strict=True) if isinstance(ours, list) else [(ours, theirs)]
    tensors = [(torch.as_tensor(a), torch.as_tensor(b)) for a, b in pairs]
    error = float(torch.stack([(a - b).abs().max() / b.abs().max() for a, b in tensors]).max())
    if not error <= tolerance:
        sys.exit(f"{what} differ by {error:.1e}, where {tolerance:.0e} is allowed")
    print(f"{what} agree to {error:.1e}")


def report(ours: Training, theirs: Training) -> None:
    compare(f"{len(ours.losses)} losses", ours.losses, theirs.losses, 1e-3)
    print(f"\n{'':12} {'first loss':>11} {'last loss':>11} {'step':>11} {'peak memory':>13}")
    for name, run in (("transformers", theirs), ("opsmith", ours)):
        print(
            f"{name:12} {run.losses[0]:11.5f} {run.losses[-1]:11.5f}"
            f" {run.step_seconds * 1e3:8.0f} ms {run.peak_bytes / 1e6:10.0f} MB"
        )
    print(f"A step is {theirs.step_seconds / ours.step_seconds:.2f}x as fast.")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)
