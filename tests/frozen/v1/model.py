"""The function that model.safetensors holds, with a dynamic number of rows."""

import numpy as np

from opsmith import ops

weight = np.sin(np.arange(24, dtype=np.float32)).reshape(4, 6)
gain = np.linspace(0.5, 2, 6, dtype=np.float32)


def with_library(frozen):
    def model(x, seen):
        h = ops.softmax(frozen.norm(x @ weight, gain))
        while h.max() < 8:
            h = h * 2
        if x.sum() > 0:
            h = h - 1
        ramp = np.arange(x.shape[0] * 2).reshape(-1, 2).astype(np.float32)
        wide = np.concatenate([h, ramp, np.broadcast_to(gain[:1], (x.shape[0], 1))], axis=1)
        wide[..., ::2] = -wide[..., ::2]
        seen += 1
        return {"wide": wide.T, "positive": np.nonzero(x > 0)[0], "best": int(h[0].argmax())}

    return model
