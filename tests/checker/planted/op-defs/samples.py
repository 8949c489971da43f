import numpy as np


def narrow(rng):
    return {"x": rng.uniform(100, 101, 5)}


def ramp():
    yield ([-1, 0, 0, 1],)
    yield (np.array([[0, 1e-7, -2.5]]),)
