"""Where to cut rows, and how to join their sums, so that the library's block tree stays as it is.

A node of that tree is ``256 * 2**j`` rows that start at a multiple of their number. Only the last
nodes may be shorter. The sums themselves are computed and added in Rust.
"""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from . import _native

#: Sums, by their first row and their number of rows.
Nodes: TypeAlias = dict[tuple[int, int], _native.Answer]

#: A worker's share is met to within one grain, so it should have at least this many.
_GRAINS_PER_WORKER = 16
#: A grain that straddles two chunks is copied. The rest of a chunk is only a view of it.
_GRAINS_PER_CHUNK = 8
#: Setting up for a node costs about as much as 500 of its rows.
_CHEAP_GRAIN = 8192
#: A piece is moved whole, so it must be small beside a worker's memory.
_MOST_PIECE_BYTES = 1 << 29
#: Each chunk that stays where it is sends a few sums of its own in every pass. That is cheaper than
#: moving it, if the chunks are long, and takes little memory, if they are few.
_LONG_CHUNK, _FEW_CHUNKS = 1 << 16, 64


def cut(
    chunks: Sequence[int], row_bytes: int, threads: Sequence[int], holders: Sequence[int | None]
) -> list[tuple[int, int]]:
    """Each piece's length, in whole blocks, and worker. ``holders`` has each chunk's worker, if any."""
    rows, longest = sum(chunks), _MOST_PIECE_BYTES // row_bytes
    wanted = max(rows // len(chunks) // _GRAINS_PER_CHUNK, _CHEAP_GRAIN)
    wanted = min(wanted, rows // (len(threads) * _GRAINS_PER_WORKER), longest)
    grain = _power_of_two(max(wanted, _native.BLOCK))
    ends = list(itertools.accumulate(chunks))
    seams = {0, *(min(row, rows) for end in ends for row in _around(end, grain))}
    if _may_stay(chunks, threads, holders):
        workers = [holder or 0 for holder in holders]
    else:
        shares = (rows * done / sum(threads) for done in itertools.accumulate(threads[:-1]))
        ends = [*(min(round(share / grain) * grain, rows) for share in shares), rows]
        workers, seams = list(range(len(threads))), seams.union(ends)
    step = max(longest // grain, 1) * grain
    return [
        (min(step, end - start), workers[bisect.bisect(ends, start)])
        for first, end in itertools.pairwise(sorted(seams))
        for start in range(first, end, step)
    ]


def _may_stay(chunks: Sequence[int], threads: Sequence[int], holders: Sequence[int | None]) -> bool:
    """Whether the chunks are few and long, and no worker holds over an eighth more than its share."""
    if None in holders or len(chunks) > _FEW_CHUNKS or sum(chunks) < len(chunks) * _LONG_CHUNK:
        return False
    held = [0] * len(threads)
    for length, holder in zip(chunks, holders, strict=True):
        held[holder or 0] += length
    per_thread = 1.125 * sum(chunks) / sum(threads)
    return all(rows <= per_thread * count for rows, count in zip(held, threads, strict=True))


def nodes_of(first: int, count: int, rows: int) -> Iterator[tuple[int, int]]:
    """The fewest nodes, each as its first row and number of rows, that make up a piece."""
    end = first + count
    while first < end:
        # The lowest set bit of the first row is the size of the largest node that starts there.
        most = first & -first or rows
        size = min(most, end - first if end == rows else _power_of_two(end - first))
        yield first, size
        first += size


def merge(rows: int, parts: Sequence[Nodes]) -> Nodes:
    """Joins nodes of the tree over so many rows, wherever both siblings are there."""
    stack: Nodes = {}
    for (first, count), answer in sorted(node for part in parts for node in part.items()):
        while stack:
            left_first, left_count = next(reversed(stack))
            # A right child is as large as its sibling, unless the rows end first.
            is_whole = count == left_count or (count < left_count and first + count == rows)
            if not is_whole or left_first % (2 * left_count) or left_first + left_count != first:
                break
            first, count, answer = left_first, left_count + count, stack.popitem()[1].join(answer)
        stack[first, count] = answer
    return stack


def _power_of_two(number: int) -> int:
    return 1 << (number.bit_length() - 1)


def _around(row: int, grain: int) -> tuple[int, int]:
    return row - row % grain, row + -row % grain
