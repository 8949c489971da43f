"""examples/models: the ops inside transformers' Llama and Mamba."""

import importlib

import pytest
import torch
from support import FULL, TESTS
from support.processes import python

MODELS = TESTS.parent / "examples/models"


def tiny_llama(example):
    sizes = {
        "hidden_size": 24,
        "intermediate_size": 40,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
    }
    config = example.llama.LlamaConfig(vocab_size=50, num_hidden_layers=2, **sizes)
    return example.llama.LlamaForCausalLM(config)


def tiny_mamba(example):
    config = example.mamba.MambaConfig(vocab_size=50, num_hidden_layers=2, hidden_size=12)
    return example.mamba.MambaForCausalLM(config)


@pytest.mark.parametrize(
    ("name", "make", "used"),
    [
        ("smollm2", tiny_llama, {"llama_rms_norm", "swiglu", "rope", "cross_entropy"}),
        ("mamba", tiny_mamba, {"causal_conv1d", "selective_scan", "swiglu"}),
    ],
)
def test_a_patched_model_learns_and_generates_the_same(monkeypatch, name, make, used):
    monkeypatch.syspath_prepend(MODELS)
    example = importlib.import_module(name)
    torch.manual_seed(0)
    model, tokens = make(example).eval(), torch.randint(3, 50, (2, 7))
    for weight in model.parameters():
        weight.data += 0.2 * torch.randn_like(weight)
    # The second sequence is padded on the left.
    mask = (torch.arange(7) >= torch.tensor([[0], [2]])).long()
    inputs = {"input_ids": tokens, "attention_mask": mask}

    def outcome():
        output = model(**inputs, labels=tokens.masked_fill(mask == 0, -100), use_cache=False)
        gradients = torch.autograd.grad(output.loss, list(model.parameters()))
        generated = model.generate(
            **inputs, max_new_tokens=4, output_logits=True, return_dict_in_generate=True
        )
        return output.loss, output.logits, gradients, generated.sequences, generated.logits

    class Spy:
        def __getattr__(self, op):
            called.add(op)
            return getattr(importlib.import_module("opsmith.ops"), op)

    called = set()
    monkeypatch.setattr(example, "ops", Spy())
    with example.patched():
        ours = outcome()
    assert called == used
    called.clear()
    torch.testing.assert_close(ours, outcome(), rtol=1e-4, atol=1e-5)
    assert not called


def script(name, *flags):
    """Each ends with an error if the two models disagree."""
    done = python(MODELS / name, *flags)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.skipif(not FULL, reason="downloads a model, and trains it twice")
def test_the_pretrained_llama():
    printed = script("smollm2.py", "--tokens=8", "--backend=aot_eager")
    assert "Paris" in printed and "20 losses agree" in printed
    assert "no graph break, into 3 graphs" in printed


@pytest.mark.skipif(not FULL, reason="imports transformers again")
def test_the_mamba_script():
    assert "2 losses agree" in script("mamba.py", "--hidden=32", "--tokens=16", "--steps=2")
