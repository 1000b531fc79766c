"""A short cut for the usual partition, whose keys are strs and which fits in memory.

Its pairs wait as they came, and are grouped and sorted at once by Arrow and numpy. For a hundred thousand
keys that takes half as long as a dict of lists, whose every step waits for memory.

The rule: it gives the groups that a `Sorter` would give without it.
"""

from collections import deque
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any

lazy import numpy as np

from minihop.data import strs
from minihop.tasks.calls import Handful

_WORTH_SORTING = 50_000  # Pairs. Fewer do not repay the imports.
_SMALL_PAIR = 8  # Bytes, in a block.
_COPIES_OF_TEXT, _BYTES_PER_PAIR = 6, 160  # At most, while Arrow hashes them.
_KEYS_AT_ONCE = 2048
_KEYS_COMPARED = 1000


class Pile:
    def __init__(self, budget: int) -> None:
        self.room = budget
        self.handfuls: deque[tuple[bytes, list[Any]]] = deque()
        self.pairs = 0

    def takes(self, pairs: Handful) -> bool:
        """Keep the pairs, unless their keys are not plain strs, or are few, or there is no room."""
        if (text := strs.join(pairs.keys)) is None or (not self.pairs and _repeat_often(pairs.keys)):
            return False
        self.room -= _COPIES_OF_TEXT * len(text) + _BYTES_PER_PAIR * len(pairs.keys) + pairs.value_bytes
        if self.room < 0:
            return False
        self.handfuls.append((text, pairs.values))
        self.pairs += len(pairs.keys)
        return True

    def is_worth_sorting(self) -> bool:
        return self.pairs >= _WORTH_SORTING

    def give_back(self) -> Iterator[Handful]:
        while self.handfuls:
            text, values = self.handfuls.popleft()
            yield Handful.of(strs.split(text), values)

    def groups(self) -> Iterator[tuple[str, list[Any]]]:
        keys, numbers = strs.numbered(text for text, _ in self.handfuls)
        values = np.fromiter(chain.from_iterable(values for _, values in self.handfuls), object, self.pairs)
        self.handfuls.clear()
        keys, order = strs.in_order(keys)
        ranks = np.argsort(order)[numbers]
        # With each pair's place in the low bits, a quick sort does the work of a stable one.
        places = np.sort(ranks << 32 | np.arange(self.pairs)) & 0xFFFF_FFFF
        bounds = np.append(0, np.bincount(ranks).cumsum())
        for first in range(0, len(keys), _KEYS_AT_ONCE):
            cuts = bounds[first : first + _KEYS_AT_ONCE + 1]
            some = values[places[cuts[0] : cuts[-1]]].tolist()
            groups = [some[start:stop] for start, stop in pairwise((cuts - cuts[0]).tolist())]
            text = strs.text_of(keys[first : first + _KEYS_AT_ONCE])
            yield from zip(strs.split(text), groups, strict=True)


def may_pay(nbytes: int) -> bool:
    """Whether blocks of this size may be worth sorting. Giving pairs back adds a third to a reduce's time."""
    return nbytes >= _WORTH_SORTING * _SMALL_PAIR


def _repeat_often(keys: list[str]) -> bool:
    """A dict is the quicker way if the keys that it mostly needs stay in the processor's cache."""
    return len(keys) >= _KEYS_COMPARED and len(set(keys[:_KEYS_COMPARED])) < 0.75 * _KEYS_COMPARED
