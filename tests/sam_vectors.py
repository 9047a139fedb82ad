"""The seeded weights under which the authors' classes gave `sam_forward_vectors.npz`."""

import zlib
from pathlib import Path

import numpy as np
import torch

VECTORS = np.load(Path(__file__).parent / "data/sam_forward_vectors.npz", allow_pickle=False)


def seeded_state(model):
    state = {}
    for entry in VECTORS[f"{model}_keys"]:
        name, shape = entry.split()
        shape = tuple(map(int, shape.split("x")))
        z = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
        if len(shape) == 1:
            value = 0.1 * z + name.endswith("weight")
        elif shape[0] == 1 or "gaussian" in name or "mask_tokens" in name:
            value = 0.5 * z
        else:
            value = z / np.sqrt(np.prod(shape[1:]))
        state[name] = torch.tensor(value, dtype=torch.float32)
    return state
