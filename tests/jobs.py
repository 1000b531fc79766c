"""Jobs that many tests use, and the MapReduce that the engine is held against."""

import os
import time
from collections import defaultdict

import minihop


def reference(job, records):
    groups = defaultdict(list)
    for key, value in records:
        for new_key, new_value in job.mapper(key, value):
            groups[new_key].append(new_value)
    if hasattr(job, "value_sort_key"):
        for values in groups.values():
            values.sort(key=job.value_sort_key)
    return [pair for key, values in groups.items() for pair in job.reducer(key, values)]


class WordCount(minihop.Job):
    def mapper(self, key, line):
        for word in line.split():
            yield word, 1

    def reducer(self, word, counts):
        yield word, sum(counts)

    combiner = reducer


class Copy(minihop.Job):
    def mapper(self, key, value):
        yield key, value


class Group(minihop.Job):
    """Takes (key, value) pairs as its records, and lists each key's values."""

    def mapper(self, index, pair):
        yield pair[0], pair[1]

    def reducer(self, key, values):
        yield key, list(values)


def first_time(marker):
    """True for the first caller only, in whatever process."""
    try:
        os.mkdir(marker)
    except FileExistsError:
        return False
    return True


def until(condition, seconds=60):
    """Wait for what another process does."""
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return outcome
