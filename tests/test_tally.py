"""Counting more different keys than a dict is quick at, beside a Counter."""

import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import minihop
from minihop.tasks import tally

TEXTS = st.text("ab é😀", max_size=2)
ODD = st.sampled_from(["a\0b", "\0", "\udc80", b"a", 1, None, ("a", "b"), np.str_("a")])


@given(st.lists(st.lists(TEXTS, min_size=1) | st.lists(TEXTS | ODD, min_size=1)), st.integers(0, 30))
def test_a_tally_has_each_keys_count_and_first_spelling(handfuls, room):
    counted, handfuls = tally.Tally(room), [["b", "é"] * 3, *handfuls]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tally, "_CACHED_KEYS", 1)
        for keys in handfuls:
            counted.add(keys, len(keys))
    expected = Counter(key for keys in handfuls for key in keys)
    at_least, waiting = len(counted), counted.waiting()
    assert at_least <= len(expected) <= at_least + waiting
    assert sorted(map(repr, zip(*counted.columns(), strict=True))) == sorted(map(repr, expected.items()))


class Add(minihop.Job):
    def mapper(self, key, pairs):
        yield from pairs

    def reducer(self, key, values):
        yield key, sum(values)


class AddAndCombine(Add):
    combiner = Add.reducer


@pytest.mark.parametrize("job", [Add, AddAndCombine])
@pytest.mark.parametrize("last", [("7", 1), ("7", 5), (7, 1), ("7\0007", 1)], ids=repr)
@pytest.mark.parametrize("memory", [1 << 20, 320 << 20])
def test_a_large_vocabulary_is_counted_whatever_follows_it(job, last, memory, monkeypatch):
    monkeypatch.setattr(tally, "_CACHED_KEYS", 100)
    pairs = [(str(number), 1) for number in random.Random(1).choices(range(500), k=10_000)] + [last]
    expected = Counter()
    for key, value in pairs:
        expected[key] += value
    with minihop.inline(1, memory=memory) as engine:
        counted = list(engine.run(job(), [pairs], reducers=1))
    assert len(counted) == len(expected)
    assert dict(counted) == expected
