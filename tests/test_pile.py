"""Grouping many str keys at once, beside a dict of lists."""

import random
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import minihop
from minihop.tasks import pile
from minihop.tasks.calls import Handful

KEYS = st.text("ab é\uffff😀", max_size=2)
VALUES = st.none() | st.integers() | st.lists(st.integers(), max_size=2) | st.tuples(st.booleans())


def grouped(pairs):
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups


@given(st.lists(st.lists(st.tuples(KEYS, VALUES), min_size=1), min_size=1))
def test_keys_come_in_order_and_values_as_they_came(handfuls):
    piled = pile.Pile(1 << 30)
    for pairs in handfuls:
        assert piled.takes(Handful.of(*map(list, zip(*pairs, strict=True))))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pile, "_KEYS_AT_ONCE", 3)
        groups = list(piled.groups())
    assert repr(groups) == repr(sorted(grouped(pair for pairs in handfuls for pair in pairs).items()))


def test_arrays_of_one_shape_stay_separate_values():
    piled, rows = pile.Pile(1 << 30), list(np.eye(3))
    piled.takes(Handful.of(["b", "a", "b"], rows))
    assert [[id(row) for row in values] for _, values in piled.groups()] == [
        [id(rows[1])],
        [id(rows[0]), id(rows[2])],
    ]


class Gather(minihop.Job):
    def mapper(self, key, pairs):
        yield from pairs

    def reducer(self, key, values):
        yield key, list(values)


class GatherDescending(Gather):
    def value_sort_key(self, value):
        return -value


@pytest.mark.parametrize("job", [Gather, GatherDescending])
@pytest.mark.parametrize("last", ["7", 7, "7\0007", "\udc80"], ids=ascii)
@pytest.mark.parametrize("memory", [1 << 20, 320 << 20])
def test_a_partition_is_grouped_whatever_ends_it_and_whether_or_not_it_fits(job, last, memory, monkeypatch):
    monkeypatch.setattr(pile, "_WORTH_SORTING", 100)
    keys = [*map(str, random.Random(1).choices(range(3000), k=10_000)), last]
    pairs = [(key, place) for place, key in enumerate(keys)]
    splits = [pairs[start : start + 1000] for start in range(0, len(pairs), 1000)]
    with minihop.inline(1, memory=memory) as engine:
        groups = list(engine.run(job(), minihop.items(splits, splits=len(splits)), reducers=1))
    expected = grouped(pairs if job is Gather else pairs[::-1])
    assert groups == sorted(expected.items(), key=lambda group: (isinstance(group[0], str), group[0]))
