"""Random streams, and the few kinds of draw that the model makes."""

import hashlib

import numpy as np
from numpy.random import PCG64, Generator
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


def stream(seed: int, name: str) -> Generator:
    """Each part of the model has its own, so that one setting disturbs as little else as it can."""
    return Generator(PCG64(int.from_bytes(hashlib.sha256(f"{seed}/{name}".encode()).digest())))


def tokens(random: Generator, count: int) -> Ints:
    """Random 63-bit numbers, never 0, from which ids are made."""
    return random.integers(1, 2**63, count)


def weighted(random: Generator, weights: Ints | Floats, count: int) -> Ints:
    edges = np.cumsum(weights)
    picks: Ints = np.searchsorted(edges[:-1], random.random(count) * edges[-1], side="right")
    return picks


def heavy_split(random: Generator, total: int, parts: int, spread: float) -> Ints:
    """Log-normal sizes of at least 1 that add up to `total`."""
    if not parts:
        return np.zeros(0, np.int64)
    weights = random.lognormal(0, spread, parts)
    return 1 + random.multinomial(total - parts, weights / weights.sum())


def expand(sizes: Ints) -> tuple[Ints, Ints]:
    """For groups of these sizes laid end to end: each member's group, and its place in it."""
    group = np.repeat(np.arange(len(sizes)), sizes)
    return group, np.arange(len(group)) - (np.cumsum(sizes) - sizes)[group]
