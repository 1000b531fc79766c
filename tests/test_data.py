"""Keys and values: what is one key, what comes back, and what is refused."""

import dataclasses
import os
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jobs import Copy, Group, WordCount, until

import minihop
from minihop.data.codec import Codec
from minihop.data.spool import Extent


@dataclasses.dataclass(frozen=True)
class Point:
    x: float
    tags: tuple = ()


def yields(*things):
    class Yields(Group):
        def mapper(self, key, value):
            yield from things

    return Yields()


def test_a_key_goes_to_one_partition_whatever_the_hash_seed():
    code = "from minihop.data.keys import *; print(partitions_of(['a', None, (None, 1), b'a', 2.5], 1000))"
    printed = {
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "123"
    }
    assert len(printed) == 1


def test_keys_form_one_group_each_across_workers(local):
    keys = ["a", None, (None, 1)]
    result = local.run(Group(), [(key, 1) for key in keys] * 40, reducers=7)
    assert sorted(result, key=repr) == sorted(((key, [1] * 40) for key in keys), key=repr)


def test_keys_group_as_a_dict_groups_them_and_the_first_spelling_stays(engine):
    pairs = [(1.0, "a"), (True, "b"), (np.int64(1), "c"), (1, "d"), ((True, 0.0), "e"), ((1, 0), "f")]
    result = sorted(engine.run(Group(), pairs, reducers=5), key=lambda pair: pair[1])
    assert repr(result) == "[(1.0, ['a', 'b', 'c', 'd']), ((True, 0.0), ['e', 'f'])]"


@pytest.mark.parametrize(
    "value",
    [
        {1: 2},
        {(1, 2): 0},
        2**64,
        -(2**64),
        np.float32(1),
        (1, [2, (3,)]),
        [1, (2,)],
        {1, "a"},
        frozenset([(1, 2)]),
        b"\xff",
        "\udcff",
        1j,
        np.arange(6, dtype=">i2").reshape(2, 3).T,
        np.array(["2024-01-02"], "datetime64[D]"),
        np.zeros((0, 3)),
        np.array(2.5),
        np.arange(6)[::-2],
        np.array([(1, [2, 3])], [("a", "i1"), ("b", "f4", (2,))]),
        Point(1.5, (Point(2),)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_comes_back_as_the_type_that_went_in(engine, value):
    ((_, [found]),) = engine.run(yields(("key", value)), [0])
    assert (type(found), repr(found)) == (type(value), repr(value)) or found == value == {1, "a"}


leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary()
values = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(st.text() | st.integers(), inner)
    ),
    max_leaves=8,
)


@given(st.lists(values) | st.lists(st.tuples(values, values)))
def test_any_column_survives_the_codec(column):
    assert repr(Codec().decode(Codec().encode(column))) == repr([column])


@pytest.mark.parametrize(
    ("thing", "said"),
    [
        (("k", "a", "b"), r"mapper yielded \('k', 'a', 'b'\)"),
        ("ab", "mapper yielded 'ab'"),
        (([1, 2], 0), r"mapper yielded the list \[1, 2\] as a key"),
        ((float("nan"), 0), "mapper yielded NaN as a key"),
        (((1, float("nan")), 0), "mapper yielded NaN as a key"),
        (("k", range(3)), r"mapper yielded the range range\(0, 3\) as a value"),
        (("k", [frozendict(a=1)]), "a frozendict was yielded"),
        (("k", np.array([object()])), "mapper yielded an array of dtype object"),
    ],
)
@pytest.mark.parametrize("combines", [False, True])
def test_what_is_no_pair_is_refused_with_the_method_and_the_value(inline, thing, said, combines):
    job = yields(thing)
    if combines:
        job.combiner = lambda key, values: [(key, values[0])]
    with pytest.raises(minihop.JobFailed, match=said.replace("mapper", "mapper( or combiner)?")):
        inline.run(job, [0])


def test_a_combiner_may_not_change_the_key(inline):
    class Renames(WordCount):
        def combiner(self, word, counts):
            yield word.upper(), sum(counts)

    with pytest.raises(minihop.JobFailed, match="combiner changed the key 'a' to 'A'"):
        inline.run(Renames(), ["a a"])


@pytest.mark.parametrize("memory", [4096, 1 << 26])
def test_a_reducer_may_go_over_its_values_twice(memory):
    class Mean(Group):
        def reducer(self, key, values):
            yield key, (sum(values) / len(list(values)), values[0], values[-1], len(values))

    with minihop.inline(memory=memory) as engine:
        result = engine.run(Mean(), [("key", number) for number in range(1000, 3001)])
    assert dict(result) == {"key": (2000, 1000, 3000, 2001)}


def test_print_goes_to_the_log_and_never_into_the_data(local, capfd):
    class Prints(Copy):
        def mapper(self, key, value):
            print("saw", value)
            yield key, value

    run = local.submit(Prints(), ["a"])
    assert list(run.result()) == [(0, "a")]
    assert run.logs == {"map-0.0": "saw a\n"}
    assert capfd.readouterr().out == ""


def test_no_records_one_record_and_more_reducers_than_keys(engine, tmp_path):
    assert list(engine.run(WordCount(), [])) == []
    assert list(engine.run(Copy(), [], snapshots=0.1)) == []
    assert list(engine.run(WordCount(), ["a"], reducers=20)) == [("a", 1)]
    (tmp_path / "empty").touch()
    assert list(engine.run(WordCount(), minihop.text(tmp_path))) == []
    (tmp_path / "full").write_text("a a")
    assert list(engine.run(WordCount(), minihop.text(tmp_path))) == [("a", 2)]


def test_a_block_cut_short_is_an_error(tmp_path):
    block = Codec().encode(list(range(100)))
    with pytest.raises(minihop.MinihopError, match="cut short"):
        Codec().decode(block[:-1])
    extent = Extent.append(str(tmp_path / "spills"), block)
    os.truncate(extent.path, len(block) - 1)
    with pytest.raises(minihop.MinihopError, match="cut short"):
        extent.read()


def test_a_spill_cut_short_fails_the_job(tmp_path):
    class Waits(Group):
        def mapper(self, index, value):
            if index:
                until((tmp_path / "go").exists)
            yield index, "x" * 200_000

    with minihop.local(1) as engine:
        run = engine.submit(Waits(), [0, 1], reducers=1)
        until(lambda: any(event.kind == "committed" for event in run.events))
        (spills,) = (entry for entry in os.scandir(engine._scratch.path) if entry.name.endswith(".spills"))
        os.truncate(spills, 1000)
        (tmp_path / "go").touch()
        with pytest.raises(minihop.JobFailed, match="cut short"):
            run.result()


class Collect(minihop.Job):
    def mapper(self, index, key):
        yield key, index

    def reducer(self, key, indexes):
        yield key, list(indexes)


@pytest.mark.parametrize("memory", [1 << 20, 1 << 28], ids=["merged from runs", "in memory"])
@pytest.mark.parametrize("odd", [[], [("a", None)]], ids=["alike", "mixed"])
def test_many_tuple_keys_come_in_order_with_their_values_in_order(memory, odd):
    rng = np.random.default_rng(0)
    keys = (
        [(f"w{a}", b) for a, b in rng.integers(-100, 100, (40_000, 2)).tolist()] + [("w0", 0)] * 30_000 + odd
    )
    keys = [keys[index] for index in rng.permutation(len(keys))]
    expected = {key: [] for key in sorted(keys)}
    for index, key in enumerate(keys):
        expected[key].append(index)
    with minihop.inline(1, memory=memory) as engine:
        assert list(engine.run(Collect(), keys, reducers=1)) == list(expected.items())


class Descending:
    def __init__(self, number):
        self.number = number

    def __lt__(self, other):
        return other.number < self.number


@pytest.mark.parametrize(
    ("sort_key", "plainly"),
    [
        (lambda key: Descending(key % 10), lambda key: -(key % 10)),
        (lambda key: (Descending(key % 10), -key), lambda key: (-(key % 10), -key)),
        (lambda key: float(key) if key % 50 else float("nan"), lambda key: key if key % 50 else 1e9),
        (lambda key: Decimal(key) / 8 if key % 5 else key // 8, lambda key: key / 8 if key % 5 else key // 8),
    ],
)
@pytest.mark.parametrize("memory", [1 << 16, 1 << 28], ids=["merged from runs", "in memory"])
def test_an_unusual_sort_key_gives_one_order_and_whole_groups(memory, sort_key, plainly):
    job = Collect()
    job.sort_key = sort_key
    with minihop.inline(1, memory=memory) as engine:
        found = list(engine.run(job, [*range(1000)] * 2, reducers=1))
    assert found == [(key, [key, key + 1000]) for key in sorted(range(1000), key=plainly)]
