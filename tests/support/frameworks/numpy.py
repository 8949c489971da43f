import numpy as np

import opsmith
from support import as_tuple
from support.frameworks import Framework


class NumPy(Framework):
    def wrap(self, value):
        return value

    def unwrap(self, tensor):
        assert type(tensor) is np.ndarray
        return tensor

    def vjp(self, op, args):
        results, pull_back = opsmith.vjp(op, *args)

        def float_gradients(upstream):
            return [self.unwrap(g) for g in pull_back(*upstream) if g is not None]

        return as_tuple(results), float_gradients


FRAMEWORK = NumPy()
