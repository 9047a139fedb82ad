"""The layout of the 8-bit `rgbd` graph: each block of 4×4 cells is one row of bytes.

In it the network's first and last layers are plain matrix products.
"""

import numpy as np

from planewise.jit import kernel

BLOCK = 4  # cells along a side, so that a block's line of bytes moves as one uint32


def to_blocks(images: np.ndarray) -> np.ndarray:
    """(C, h, w) uint8 to (h/4, w/4, C·4·4)."""
    return _gathered(images.view(np.uint32)).view(np.uint8)


def probabilities(blocks: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(h/4, w/4, C·4·4) bytes of 0 to 255, to (C, *shape) float32 of 0 to 1."""
    return _spread(blocks.view(np.uint32), *shape)


@kernel
def _gathered(images: np.ndarray) -> np.ndarray:
    channels, height, columns = images.shape
    blocks = np.empty((height // BLOCK, columns, channels * BLOCK), np.uint32)
    for row in range(len(blocks)):
        for channel in range(channels):
            for column in range(columns):
                for line in range(BLOCK):
                    place = np.uint64(channel * BLOCK + line)
                    blocks[row, column, place] = images[
                        channel, np.uint64(row * BLOCK + line), column
                    ]
    return blocks


@kernel
def _spread(blocks: np.ndarray, height: int, width: int) -> np.ndarray:
    maps = np.empty((blocks.shape[2] // BLOCK, height, width), np.float32)
    packed = np.empty(blocks.shape[1], np.uint32)
    line = packed.view(np.uint8)
    for channel in range(len(maps)):
        for v in range(height):
            row = np.uint64(v // BLOCK)
            place = np.uint64(channel * BLOCK + v % BLOCK)
            for column in range(len(packed)):
                packed[column] = blocks[row, column, place]
            for u in range(width):
                maps[channel, v, u] = np.float32(line[u]) * np.float32(1 / 255)
    return maps
