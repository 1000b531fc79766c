"""Gathers values by key, in memory. The map side does it to combine, and the reduce side to reduce.

The rule: a key keeps its first spelling, and its values the order in which they came.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from itertools import repeat
from operator import is_, itemgetter
from types import GeneratorType
from typing import Any

from minihop.data.copies import ATOMS, private_copy
from minihop.data.keys import canonical_keys
from minihop.errors import JobError
from minihop.job import Job, hook
from minihop.tasks.calls import Handful, as_pair, brief, yielded
from minihop.tasks.tally import Tally

_BYTES_PER_GROUP = 150  # A dict entry and a short list.


class Groups:
    """A list of values for each key. But while all values are one object, as when a mapper counts by
    yielding 1, a tally of the keys says as much, and is quicker to keep."""

    def __init__(self, job: Job, budget: int) -> None:
        self.job = job
        self.budget = budget
        self.combiner = hook(job, "combiner")
        self.tally = Tally(budget // 4)
        self._clear()

    def __len__(self) -> int:
        """How many keys there are, at most."""
        return self._known() + self.tally.waiting()

    def add(self, pairs: Handful) -> None:
        known = self._known()
        if not known:
            self.only_value = pairs.values[0]
        values = pairs.values[:1] if pairs.alike else pairs.values
        try:
            if not self.lists and all(map(is_, values, repeat(self.only_value))):
                self.tally.add(pairs.keys, pairs.key_bytes)
            else:
                self._append(pairs)
        except TypeError:
            canonical_keys(pairs.keys)  # Names the key that cannot be hashed.
            raise
        self.pairs += len(pairs.keys)
        group_bytes = _BYTES_PER_GROUP + pairs.key_bytes // len(pairs.keys)
        self.nbytes += pairs.value_bytes + (self._known() - known) * group_bytes

    def overflows(self) -> bool:
        """Whether the groups must leave memory. Combining is tried first, and must free half of it."""
        if self.nbytes > self.budget and self.combiner:
            keys, values = self.drain_combined()
            if keys:
                self.add(Handful.of(keys, values))
            return self.nbytes > self.budget // 2
        return self.nbytes > self.budget

    def drain(self) -> dict[Any, list[Any]]:
        groups = self.lists or dict(self._tallied())
        self._clear()
        return groups

    def drain_combined(self) -> tuple[list[Any], list[Any]]:
        """Empty the groups through the combiner, into a column of keys and one of values."""
        context = self.job.context
        # How often a combiner runs is the engine's choice, so what it counts would not be repeatable.
        counters, context.counters = context.counters, Counter()
        combiner = self.combiner
        keys, combined = [], []
        for key, values in self.lists.items() or self._tallied():
            if len(values) == 1:
                keys.append(key)
                combined += values
                continue
            try:
                result = combiner(key, values)
                for pair in result if type(result) is GeneratorType else yielded("combiner", result):
                    if type(pair) is not tuple or len(pair) != 2 or pair[0] is not key:
                        _check_combined(key, pair)
                    keys.append(key)
                    combined.append(pair[1] if type(pair[1]) in ATOMS else private_copy(pair[1]))
            except Exception as error:
                error.add_note(f"while combining the key {brief.repr(key)}")
                raise
        context.counters = counters
        self._clear()
        return keys, combined

    def _known(self) -> int:
        return len(self.lists) + len(self.tally)

    def _append(self, pairs: Handful) -> None:
        if self.tally:
            self.lists.update(self._tallied())
            self.tally.clear()
        # `self.lists[key].append(value)` for each pair, but in C. Finding all the lists first lets the
        # processor wait for several cache misses at once. (The extra key makes sure of a tuple.)
        lists = itemgetter(*pairs.keys, pairs.keys[0])(self.lists)
        deque(map(list.append, lists, pairs.values, strict=False), 0)

    def _tallied(self) -> Iterator[tuple[Any, list[Any]]]:
        keys, counts = self.tally.columns()
        return zip(keys, map([self.only_value].__mul__, counts), strict=True)

    def _clear(self) -> None:
        self.lists: defaultdict[Any, list[Any]] = defaultdict(list)
        self.tally.clear()
        self.only_value = None
        self.pairs = self.nbytes = 0


def _check_combined(key: Any, pair: Any) -> None:
    new_key, _ = as_pair("combiner", pair)
    if {new_key} != {key}:
        raise JobError(
            f"combiner changed the key {brief.repr(key)} to {brief.repr(new_key)}; it must yield the key "
            "that it was given, because it may run any number of times"
        )
