"""Lets a test that was written for NumPy arrays run its ops on the stand-in."""

from functools import partial

import numpy as np

import opsmith
from support import as_tuple
from support.device_arrays import asarray


class ThroughDevice:
    """A library whose ops take their arguments to the device, and bring their results back."""

    def __init__(self, library):
        self.library = library

    def __getattr__(self, name):
        return partial(call, getattr(self.library, name))


def call(op, *args, **keywords):
    results = op(*map(sent, args), **{name: sent(value) for name, value in keywords.items()})
    opsmith.synchronize()
    arrays = [fetched(result) for result in as_tuple(results)]
    return type(results)(*arrays) if isinstance(results, tuple) else arrays[0]


def sent(value):
    return asarray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def fetched(result):
    """A call with only Python numbers runs on the CPU."""
    return result if result is None or isinstance(result, np.ndarray) else result.get()
