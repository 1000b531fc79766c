"""Orders a job's input so that what has been read at any moment is a fair sample of the whole.

The rule: every split gets one piece, at random, from each stretch of the input. So each is a stratified
sample, and is independent of the others but for sharing no piece.
"""

from random import Random

from minihop.inputs.base import Piece

Placed = tuple[int, Piece]  # With its position in the input.

_GOLDEN = 0.6180339887498949
MOST_ROUNDS = 128
_LEAST_PIECES = 40  # With fewer, or with one that is a larger share, no interval could be trusted.


def spread(count: int, rng: Random) -> list[int]:
    """Shuffle range(count) so that every beginning of the order is spread evenly over it."""
    start = rng.random()
    ranks = sorted(range(count), key=lambda turn: (start + turn * _GOLDEN) % 1)
    return sorted(range(count), key=ranks.__getitem__)


def deal(pieces: list[Placed], hands: int, rng: Random) -> list[list[Placed]]:
    """Some hands are empty if there are few pieces. If one stretch is too short to go round, it is the middle
    one: in sorted input, a hand is then much the same with its piece or without."""
    dealt: list[list[Placed]] = [[] for _ in range(hands)]
    strata, lacking = -(-len(pieces) // hands), -len(pieces) % hands
    starts = [stratum * hands - lacking * (stratum > strata // 2) for stratum in range(strata + 1)]
    for stratum in spread(strata, rng):
        stretch = pieces[starts[stratum] : starts[stratum + 1]]
        for hand, piece in zip(rng.sample(dealt, len(stretch)), stretch, strict=True):
            hand.append(piece)
    return dealt


def rounds_for(splits: list[list[Piece]]) -> int:
    """How many replicates an estimate should have, or 0 if the input is too coarse to be sampled."""
    sizes = [piece.size for split in splits for piece in split]
    if not sizes or max(sizes) * _LEAST_PIECES > sum(sizes):
        return 0
    return max(len(splits), _LEAST_PIECES, min(MOST_ROUNDS, len(sizes) // 4))
