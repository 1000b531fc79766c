"""The Job API, and what an engine does with jobs."""

import dataclasses
import json
import os
import runpy
import threading
from collections import Counter

import numpy as np
import pytest
from jobs import Copy, Group, WordCount, until

import minihop


def test_a_map_only_job_keeps_input_order(engine):
    assert list(engine.run(Copy(), list("minihop"))) == list(enumerate("minihop"))


def test_attributes_travel_and_the_users_object_is_left_alone(engine):
    class Scales(minihop.Job):
        def setup(self):
            self.factor *= 10

        def mapper(self, index, number):
            yield index, number * self.factor

    job = Scales()
    job.factor = 3
    assert dict(engine.run(job, [1, 2])) == {0: 30, 1: 60}
    assert job.factor == 3


def test_a_job_may_yield_one_object_again_and_again(engine):
    class Reuses(minihop.Job):
        def mapper(self, index, count):
            seen, total = [], np.zeros(1)
            for number in range(count):
                seen.append(number)
                total += 1
                yield None, {"seen": seen, "total": total}

        def reducer(self, key, values):
            pair = []
            for value in values:
                pair[:] = value["seen"], value["total"].item()
                yield key, pair

    assert [pair for _, pair in engine.run(Reuses(), [3])] == [[[0], 1], [[0, 1], 2], [[0, 1, 2], 3]]


def test_a_partitioner_may_hash_a_string_since_workers_share_a_seed(local, tmp_path):
    class Hashes(WordCount):
        def mapper(self, index, line):
            (tmp_path / str(os.getpid())).touch()
            until(lambda: len(os.listdir(tmp_path)) > 1)  # So that two processes map.
            yield from super().mapper(index, line)

        def partitioner(self, word, n):
            return hash(word) % n

    words = sorted(map(str, range(50)))
    assert sorted(local.run(Hashes(), [" ".join(words)] * 2, reducers=7)) == [(word, 2) for word in words]


def test_a_partitioner_and_two_sorts_order_everything(engine):
    class Sorts(Group):
        def partitioner(self, key, n):
            return int(key < 0)

        def sort_key(self, key):
            return -key

        def value_sort_key(self, value):
            return len(value)

    pairs = [(1, "ccc"), (-2, "x"), (1, "b"), (3, "y"), (-1, "z"), (1, "a")]
    expected = [(3, ["y"]), (1, ["b", "a", "ccc"]), (-1, ["z"]), (-2, ["x"])]
    assert list(engine.run(Sorts(), pairs, reducers=2)) == expected


def test_named_inputs_feed_a_join(engine, tmp_path):
    class Join(Group):
        def mapper(self, offset, row):
            yield row["id"], (self.context.input, os.path.basename(self.context.path), row["what"])

    (tmp_path / "u.csv").write_text("id,what\n1,Ada\n")
    (tmp_path / "o.csv").write_text("id,what\n1,tea\n")
    inputs = {"users": minihop.rows(tmp_path / "u.csv"), "orders": minihop.rows(tmp_path / "o.csv")}
    assert dict(engine.run(Join(), inputs)) == {"1": [("users", "u.csv", "Ada"), ("orders", "o.csv", "tea")]}


def test_a_user_writes_an_input_in_a_few_lines(engine):
    class Squares(minihop.Input):
        def pieces(self):
            return [range(2), range(2, 4)]

        def read(self, piece):
            return ((number, number**2) for number in piece)

    assert dict(engine.run(Copy(), Squares())) == {0: 0, 1: 1, 2: 4, 3: 9}


def test_a_dataclass_defined_in_a_function_comes_back_as_itself(engine):
    @dataclasses.dataclass
    class Total:
        amount: int

    class Sums(minihop.Job):
        def mapper(self, index, number):
            yield None, Total(number)

        def reducer(self, key, totals):
            yield key, Total(sum(total.amount for total in totals))

    assert dict(engine.run(Sums(), range(10))) == {None: Total(45)}


def test_skip_bad_leaves_no_trace_of_a_record_that_raises(engine):
    class Parses(minihop.Job):
        def mapper(self, index, text):
            self.context.count("seen")
            yield "before", text
            yield "after", int(text)

    result = engine.run(Parses(), ["1", "two"], skip_bad=1)
    assert (list(result), result.counters) == ([("before", "1"), ("after", 1)], {"seen": 1})
    assert "'two'" in result.skipped[0]
    with pytest.raises(minihop.JobFailed, match="more than 1 bad records"):
        engine.run(Parses(), ["one", "two"], skip_bad=1)


# ---- Refused before any work


class Misspelt(Copy):
    def reduce(self, key, values):
        yield key, values


class WrongArguments(minihop.Job):
    def mapper(self, line):
        yield line, 1


class Locked(Copy):
    def __init__(self):
        self.lock = threading.Lock()


@pytest.mark.parametrize(
    ("job", "source", "error", "said"),
    [
        (Misspelt(), [1], minihop.JobError, "did you mean reducer"),
        (WrongArguments(), [1], minihop.JobError, r"should take \(self, key, value\)"),
        (minihop.Job(), [1], minihop.JobError, "needs one of mapper"),
        (Copy, [1], minihop.JobError, "pass an instance"),
        (Locked(), [1], minihop.JobError, "cannot be sent to the workers"),
        (Copy(), minihop.text("no/such/file"), FileNotFoundError, "no/such/file does not exist"),
        (Copy(), "a.txt", TypeError, "wrap it in minihop.text"),
    ],
)
def test_a_mistake_is_refused_at_once_and_does_not_block_the_retry(
    engine, tmp_path, job, source, error, said
):
    with pytest.raises(error, match=said):
        engine.submit(job, source, output=tmp_path / "out")
    assert os.listdir(tmp_path) == []
    engine.run(Copy(), ["a"], output=tmp_path / "out")
    assert (tmp_path / "out" / "part-00000").read_text() == "0\ta\n"


def yields_and(ending, folder):
    (path := folder / "job.py").write_text(f"""
import minihop

class Both(minihop.Job):
    def mapper(self, key, value):
        def inner():
            return [(key, value)]

        yield from inner()
        pairs, nothing = None, None
        {ending}

    def more(self):
        yield 1, 1
""")
    return runpy.run_path(str(path))["Both"]()


@pytest.mark.parametrize(
    "ending",
    [
        "return [(key, value)]",
        "return key, value",
        "return [(word, 1) for word in value]",
        "return None if key else [(1, 1)]",
        "pairs = []; pairs.append((1, 1)); return pairs",
        "return {1: 1}.items()",
        "return self.more()",
        "with open(__file__): return zip(value, value)",
    ],
)
def test_a_method_that_yields_may_not_return_pairs(inline, tmp_path, ending):
    with pytest.raises(
        minihop.JobError, match=r"Both.mapper yields, so the pairs in `return .*` would be lost"
    ):
        inline.submit(yields_and(ending, tmp_path), ["a"])


@pytest.mark.parametrize(
    "ending",
    [
        "return",
        "return None",
        "return []",
        "return list()",
        "return False",
        "return nothing",
        "return self.context.count('done')",
        "return (yield from ())",
        "with open(__file__): return",
    ],
)
def test_a_method_that_yields_may_return_nothing(inline, tmp_path, ending):
    assert list(inline.run(yields_and(ending, tmp_path), ["a"])) == [(0, "a")]


# ---- Output folders


def test_an_output_is_replaced_only_if_asked_only_if_ours_and_only_on_success(engine, tmp_path):
    out = tmp_path / "out"
    engine.run(Copy(), ["first"], output=out)
    with pytest.raises(FileExistsError, match="--overwrite"):
        engine.submit(Copy(), ["second"], output=out)
    with pytest.raises(minihop.JobFailed):
        engine.run(WordCount(), [1], output=out, overwrite=True)
    assert (out / "part-00000").read_text() == "0\tfirst\n"
    engine.run(Copy(), ["third"], output=out, overwrite=True)
    assert (out / "part-00000").read_text() == "0\tthird\n"
    (out / "thesis.tex").touch()
    with pytest.raises(FileExistsError, match="not just what an earlier run wrote"):
        engine.submit(Copy(), ["fourth"], output=out, overwrite=True)


def test_a_pair_is_one_line_whose_first_tab_ends_the_key(inline, tmp_path):
    pairs = [("a\tb", "c\nd"), (("x", 1), {"y": np.arange(2)})]
    inline.run(Group(), pairs, reducers=1, output=tmp_path / "out")
    lines = (tmp_path / "out" / "part-00000").read_text().splitlines()
    assert [list(map(json.loads, line.split("\t"))) for line in lines] == [
        ["a\tb", ["c\nd"]],
        [["x", 1], [{"y": [0, 1]}]],
    ]


# ---- Several jobs, and cancelling


def test_a_job_runs_beside_a_stuck_one_which_can_be_cancelled(local, tmp_path):
    class Stuck(minihop.Job):
        def mapper(self, index, value):
            (tmp_path / "stuck").touch()
            threading.Event().wait()

    stuck = local.submit(Stuck(), [0], output=tmp_path / "out")
    until((tmp_path / "stuck").exists)
    with pytest.raises(TimeoutError):
        stuck.result(timeout=0.01)
    assert list(local.run(Copy(), ["a"])) == [(0, "a")]
    stuck.cancel()
    with pytest.raises(minihop.JobCancelled):
        stuck.result()
    assert os.listdir(tmp_path) == ["stuck"]
    assert dict(local.run(WordCount(), ["a b"] * 8, reducers=4)) == {"a": 8, "b": 8}


def test_many_jobs_at_once_keep_their_data_apart(engine):
    runs = [engine.submit(WordCount(), ["word"] * count) for count in range(1, 21)]
    assert [dict(run.result())["word"] for run in reversed(runs)] == list(range(20, 0, -1))


def test_events_are_plain_data(engine):
    run = engine.submit(WordCount(), ["a"], reducers=1)
    run.wait()
    events = json.loads(json.dumps([dataclasses.asdict(event) for event in run.events]))
    kinds, steps = [event["kind"] for event in events], ["launched", "committed"]
    assert [kind for kind in kinds if kind != "spilled"] == ["submitted", *steps, *steps, "succeeded"]
    assert "spilled" in kinds


# ---- Cached inputs and shared tables


class Where(minihop.Job):
    def batch_mapper(self, lines):
        yield self.context.position, (os.getpid(), len(lines))


def test_a_cached_input_is_read_once_and_its_tasks_go_where_it_is(local, tmp_path):
    (path := tmp_path / "in.txt").write_text("a line\n" * 80)
    cached = local.cache(minihop.text(path, split_size=70))

    def evenly_spread():
        places = dict(local.run(Where(), cached))
        return sorted(Counter(places.values()).values()) == [4, 4] and places

    settled = until(evenly_spread)
    path.unlink()
    assert [dict(local.run(Where(), cached)) for _ in range(5)] == [settled] * 5
    cached.release()
    with pytest.raises(ValueError, match="released"):
        local.submit(Where(), cached)


def test_a_mapper_cannot_spoil_a_cached_input(inline):
    class Appends(minihop.Job):
        def mapper(self, index, items):
            items.append("more")
            yield index, len(items)

    cached = inline.cache([[], []])
    assert dict(inline.run(Appends(), cached)) == dict(inline.run(Appends(), cached)) == {0: 1, 1: 1}


def test_a_shared_table_is_loaded_once_in_a_worker_and_is_read_only(engine):
    class LooksUp(minihop.Job):
        def mapper(self, index, place):
            squares = self.table.value["squares"]
            yield squares[place], (os.getpid(), id(squares), squares.flags.writeable)

    job = LooksUp()
    job.table = engine.share({"squares": np.arange(1000) ** 2})
    result = dict(engine.run(job, range(8)))
    assert list(result) == [place**2 for place in range(8)]
    assert len(set(result.values())) == len({pid for pid, _, _ in result.values()})
    assert not any(writeable for _, _, writeable in result.values())
