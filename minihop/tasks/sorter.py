"""Groups a partition by key and sorts it, in bounded memory.

Pairs are grouped by hashing, so that each key is sorted once, here, and not again in every spill.
Groups that outgrow the budget go to disk as a sorted run, and the runs are merged at the end.
(A `Pile` is a quicker way to the same groups, which is tried first.)

The rule: the groups, their order and the order of their values are the same with or without runs.
"""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import Any

from minihop.data.codec import Codec
from minihop.data.keys import canonical, canonical_keys
from minihop.data.order import ordered, rank, sorting
from minihop.data.spool import Spool
from minihop.errors import JobError
from minihop.job import Job, hook
from minihop.tasks.calls import Handful
from minihop.tasks.groups import Groups
from minihop.tasks.pile import Pile, may_pay
from minihop.tasks.runs import Part, Run, StreamedValues

# A merge holds one block of each run, so a block is a small share of the budget.
_BLOCKS_PER_BUDGET = 512

Group = tuple[Any, Collection[Any]]


class Sorter:
    def __init__(self, job: Job, codec: Codec, budget: int, nbytes: int) -> None:
        """`nbytes` is the size of the partition's blocks."""
        self.codec = codec
        self.budget = budget
        self.sort_key = hook(job, "sort_key")
        self.value_sort_key = hook(job, "value_sort_key")
        self.pile = Pile(budget) if may_pay(nbytes) and not self.sort_key else None
        self.memory = Groups(job, budget)
        self.spool = Spool()
        self.runs: list[Run] = []

    def add(self, pairs: Handful) -> None:
        if self.pile and self.pile.takes(pairs):
            return
        self._give_up_pile()
        self.memory.add(pairs)
        if self.memory.overflows():
            self._write_run()

    def groups(self) -> Iterator[Group]:
        if self.pile and self.pile.is_worth_sorting():
            groups = self.pile.groups()
            return (
                ((key, self._sort_values(values)) for key, values in groups)
                if self.value_sort_key
                else groups
            )
        self._give_up_pile()
        if not self.runs:
            return zip(*self._sorted(self.memory.drain()), strict=True)
        self._write_run()
        return chain.from_iterable(self._merge())

    def _give_up_pile(self) -> None:
        pile, self.pile = self.pile, None
        for pairs in pile.give_back() if pile else ():
            self.add(pairs)

    def _sorted(self, groups: dict[Any, list[Any]]) -> tuple[list[Any], list[list[Any]]]:
        keys, values = list(groups), list(groups.values())
        order = sorting(spelt := canonical_keys(keys))
        if self.sort_key:
            order = ordered(order, [self.sort_key(spelt[index]) for index in order])
        keys = list(map(keys.__getitem__, order))
        values = list(map(values.__getitem__, order))
        return keys, list(map(self._sort_values, values)) if self.value_sort_key else values

    def _sort_values(self, values: list[Any]) -> list[Any]:
        if self.value_sort_key is None or len(values) == 1:
            return values
        return ordered(values, [self.value_sort_key(value) for value in values])

    def _write_run(self) -> None:
        per_block = self.memory.pairs * self.budget // _BLOCKS_PER_BUDGET // max(1, self.memory.nbytes)
        self.runs.append(Run(self.spool, self.codec, *self._sorted(self.memory.drain()), max(1, per_block)))

    def _order(self, key: Any) -> Any:
        key = canonical(key)
        return (rank(self.sort_key(key)), rank(key)) if self.sort_key else rank(key)

    def _merge(self) -> Iterator[Iterable[Group]]:
        """Of the blocks in hand, one ends first. All the values of the keys before its last are in hand, so
        those are grouped and sorted as usual. That last key may go on for any number of blocks."""
        while runs := [run for run in self.runs if run.has_more()]:
            bound = min(self._order(run.keys[-1]) for run in runs)
            groups: dict[Any, list[Any]] = {}
            for run in runs:
                for key, values in run.take_before(bound, self._order):
                    if (earlier := groups.setdefault(key, values)) is not values:
                        earlier += values
            yield zip(*self._sorted(groups), strict=True)
            yield [self._gather(part for run in runs for part in run.take_at(bound, self._order))]

    def _gather(self, parts: Iterator[Part]) -> Group:
        held, nbytes = [], 0
        for part in parts:
            held.append(part)
            if {part.key} != {held[0].key}:
                raise JobError(
                    f"sort_key puts the keys {held[0].key!r:.100} and {part.key!r:.100} in no order; "
                    "return numbers, strs or tuples of them"
                )
            nbytes += part.nbytes
            if nbytes > self.budget // 2:
                return held[0].key, StreamedValues(chain(held, parts), self.codec, self.value_sort_key)
        return held[0].key, self._sort_values([value for part in held for value in part.values])
