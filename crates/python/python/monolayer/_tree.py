"""Where to cut rows, and how to join their sums, so that the library's block tree stays as it is.

The shape of that tree, and the sums themselves, come from Rust.
"""

import bisect
import itertools
from collections.abc import Sequence
from typing import TypeAlias

from . import _native

#: Sums, by their first row and their number of rows.
Nodes: TypeAlias = dict[tuple[int, int], _native.Answer]

#: Pieces are cut at multiples of a unit, which is a power of two of blocks.
#: A worker's share is met to within one unit, so it should have at least this many.
_UNITS_PER_WORKER = 16
#: A unit that straddles two chunks is copied. The rest of a chunk is only a view of it.
_UNITS_PER_CHUNK = 8
#: Setting up for a node costs about as much as 500 of its rows.
_MIN_UNIT_ROWS = 8192
#: A piece is moved whole, so it must be small beside a worker's memory.
_MOST_PIECE_BYTES = 1 << 29
#: Each chunk that stays where it is sends a few sums of its own in every pass. That is cheaper than
#: moving it, if the chunks are long, and takes little memory, if they are few.
_LONG_CHUNK, _FEW_CHUNKS = 1 << 16, 64


def cut(
    chunks: Sequence[int], row_bytes: int, threads: Sequence[int], locations: Sequence[int | None]
) -> list[tuple[int, int]]:
    """Each piece's length, in whole blocks, and worker. ``locations`` has each chunk's worker, if any."""
    rows, longest = sum(chunks), _MOST_PIECE_BYTES // row_bytes
    wanted = max(rows // len(chunks) // _UNITS_PER_CHUNK, _MIN_UNIT_ROWS)
    wanted = min(wanted, rows // (len(threads) * _UNITS_PER_WORKER), longest)
    unit = _power_of_two(max(wanted, _native.BLOCK))
    ends = list(itertools.accumulate(chunks))
    boundaries = {0, *(min(row, rows) for end in ends for row in _around(end, unit))}
    if _may_stay(chunks, threads, locations):
        workers = [location or 0 for location in locations]
    else:
        shares = (rows * done / sum(threads) for done in itertools.accumulate(threads[:-1]))
        ends = [*(min(round(share / unit) * unit, rows) for share in shares), rows]
        workers, boundaries = list(range(len(threads))), boundaries.union(ends)
    step = max(longest // unit, 1) * unit
    return [
        (min(step, end - start), workers[bisect.bisect(ends, start)])
        for first, end in itertools.pairwise(sorted(boundaries))
        for start in range(first, end, step)
    ]


def _may_stay(chunks: Sequence[int], threads: Sequence[int], locations: Sequence[int | None]) -> bool:
    """Whether the chunks are few and long, and no worker holds over an eighth more than its share."""
    if None in locations or len(chunks) > _FEW_CHUNKS or sum(chunks) < len(chunks) * _LONG_CHUNK:
        return False
    held = [0] * len(threads)
    for length, location in zip(chunks, locations, strict=True):
        held[location or 0] += length
    per_thread = 1.125 * sum(chunks) / sum(threads)
    return all(rows <= per_thread * count for rows, count in zip(held, threads, strict=True))


def merge(rows: int, parts: Sequence[Nodes]) -> Nodes:
    """Joins nodes of the tree over so many rows, wherever both siblings are there."""
    nodes: Nodes = {}
    for node, answer in sorted(item for part in parts for item in part.items()):
        # In this order, a sibling that is already here is the left one.
        while (left := _native.sibling(node, rows)) and left in nodes:
            node, answer = (left[0], left[1] + node[1]), nodes.pop(left).join(answer)
        nodes[node] = answer
    return nodes


def _power_of_two(number: int) -> int:
    return 1 << (number.bit_length() - 1)


def _around(row: int, unit: int) -> tuple[int, int]:
    return row - row % unit, row + -row % unit
