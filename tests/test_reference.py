"""Whatever the job, the input and the engine's shape, the result is the ten-line reference's."""

from itertools import accumulate

from effort import cases
from hypothesis import given, settings
from hypothesis import strategies as st
from jobs import reference
from reading import write

import minihop

atoms = st.one_of(
    st.none(),
    st.integers(-3, 3),
    st.sampled_from([True, 1.0, -0.0, 2.5, 2**70, float("inf")]),
    st.text("abé\0", max_size=2),
    st.binary(max_size=1),
)
keys = st.recursive(atoms, lambda inner: st.lists(inner, max_size=2).map(tuple), max_leaves=3)
lines = st.lists(st.text("ab é\t", max_size=8), max_size=40)


class Generated(minihop.Job):
    """Each character of a record picks a key. Values are lists, so that their order shows in the result."""

    def __init__(self, keys):
        self.keys = keys

    def mapper(self, key, line):
        for place, character in enumerate(line):
            yield self.keys[(ord(character) + place) % len(self.keys)], [(key, place)]

    def reducer(self, key, values):
        yield key, [item for value in values for item in value]


class Combined(Generated):
    def reducer(self, key, values):
        yield key, sorted(item for value in values for item in value)

    combiner = reducer


class SortedValues(Generated):
    def value_sort_key(self, value):
        return -value[0][1]


class Partitioned(Generated):
    def partitioner(self, key, n):
        return len(repr(key)) % n

    def sort_key(self, key):
        return len(repr(key))


class Filtering(Generated):
    def reducer(self, key, values):
        for value in values[:2] if len(values) % 2 else ():
            yield value[0], key


jobs = st.builds(
    lambda kind, keys: kind(keys),
    st.sampled_from([Generated, Combined, SortedValues, Partitioned, Filtering]),
    st.lists(keys, min_size=1, max_size=8),
)
options = st.fixed_dictionaries(
    {"reducers": st.integers(1, 5), "pipeline": st.booleans(), "snapshots": st.sampled_from([None, 0.3])}
)


@st.composite
def inputs(draw):
    """An input, and its records."""
    text = draw(lines)
    if draw(st.booleans()):
        return minihop.items(text, splits=draw(st.integers(1, 9))), list(enumerate(text))
    encoded = [line.encode() + b"\n" for line in text]
    source = minihop.text(write(b"".join(encoded)), split_size=draw(st.integers(1, 200)), encoding="utf-8")
    return source, list(zip(accumulate(map(len, encoded), initial=0), text, strict=False))


def check(engine, job, source, records, options):
    # By repr, since 1 == 1.0 == True and it is the first spelling that must be reported.
    assert sorted(map(repr, engine.run(job, source, **options))) == sorted(map(repr, reference(job, records)))


@settings(max_examples=cases(300))
@given(jobs, inputs(), options, st.integers(1, 4), st.integers(1, 3), st.sampled_from([4096, 1 << 26]))
def test_any_inline_engine_agrees_with_the_reference(job, input, options, workers, trackers, memory):
    with minihop.inline(workers, trackers=min(workers, trackers), memory=memory) as engine:
        check(engine, job, *input, options)


@settings(max_examples=cases(60))
@given(jobs, inputs(), options)
def test_real_processes_agree_with_the_reference(local, job, input, options):
    check(local, job, *input, options)
