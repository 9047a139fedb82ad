"""The layout of the 8-bit `rgbd` graph: each block of 4×4 cells is one row of bytes.

In it the network's first and last layers are plain matrix products.
"""

import numpy as np

from planewise.jit import kernel

BLOCK = 4  # cells along a side, so that a block's line of bytes moves as one uint32
_PER_BYTE = np.float32(1 / 255)


def to_blocks(images: np.ndarray) -> np.ndarray:
    """(C, h, w) uint8 to (h/4, w/4, C·4·4)."""
    channels, height, width = images.shape
    blocks = np.empty((height // BLOCK, width // BLOCK, channels * BLOCK), np.uint32)
    _gather(images.view(np.uint32), blocks)
    return blocks.view(np.uint8)


def probabilities(blocks: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(h/4, w/4, C·4·4) bytes of 0 to 255, to (C, *shape) float32 of 0 to 1."""
    maps = np.empty((blocks.shape[2] // BLOCK**2, *shape), np.float32)
    line = np.empty(blocks.shape[1], np.uint32)
    _scatter(blocks.view(np.uint32), line, line.view(np.uint8), maps)
    return maps


@kernel
def _gather(images: np.ndarray, blocks: np.ndarray) -> None:
    """From (C, h, w/4) into (h/4, w/4, C·4), both uint32."""
    channels, _, columns = images.shape
    for row in range(len(blocks)):
        for channel in range(channels):
            lines = images[channel, row * BLOCK :]
            for column in range(columns):
                # Reading all four before writing any lets them be stored at once.
                words = (lines[0, column], lines[1, column], lines[2, column], lines[3, column])
                for line in range(BLOCK):
                    blocks[row, column, np.uint64(channel * BLOCK + line)] = words[line]


@kernel
def _scatter(
    blocks: np.ndarray,  # (h/4, w/4, C·4) uint32
    line: np.ndarray,  # (w/4,) uint32 scratch
    line_bytes: np.ndarray,  # (w,) uint8: the same memory
    maps: np.ndarray,  # (C, height, width) float32, written
) -> None:
    channels, height, width = maps.shape
    for channel in range(channels):
        for v in range(height):
            row = np.uint64(v // BLOCK)
            place = np.uint64(channel * BLOCK + v % BLOCK)
            for column in range(len(line)):
                line[column] = blocks[row, column, place]
            for u in range(width):
                maps[channel, v, u] = np.float32(line_bytes[u]) * _PER_BYTE
