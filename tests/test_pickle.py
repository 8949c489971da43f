"""Ops are copied and pickled by name, and so cross into other processes."""

import copy
import multiprocessing
import pickle

import numpy as np
import pytest
import torch
from support import library
from support.cases import Random
from support.compare import assert_same


class Holder(torch.nn.Module):
    def __init__(self, op):
        super().__init__()
        self.op = op

    def forward(self, x):
        return self.op(x)


@pytest.fixture(params=["standard.softmax", "edges.double", "in_place.swap_halves_"])
def op(request):
    module, name = request.param.split(".")
    return getattr(library(module), name)


def round_trip(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("duplicate", [round_trip, copy.deepcopy])
def test_the_same_op_comes_back(op, duplicate):
    assert duplicate(op) is op
    assert duplicate(Holder(op)).op is op


def test_a_spawned_pool(op):
    rows = list(Random(0)(2, 6))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        results = pool.map_async(op, rows).get(timeout=120)
    assert_same(results, op(np.array(rows)))
