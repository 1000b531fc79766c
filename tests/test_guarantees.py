"""The promises in docs/guarantees.md. Each test would fail if its promise were not kept."""

import os
import random
import signal
import time
from collections import Counter
from functools import partial
from itertools import count
from pathlib import Path

import pytest
from jobs import Group, WordCount, first_time, until

import minihop
from minihop.jobtracker.machine import JobTracker
from minihop.protocol.messages import Ended, Push, Stored
from minihop.tasktracker.machine import TaskTracker
from minihop.worker.machine import Worker

LINES = [f"w{number % 7} w{number % 11} all" for number in range(400)]
COUNTS = Counter(" ".join(LINES).split())
PADDING = "x" * 100_000  # A few dozen of these make a spill.


def kinds(run, kind):
    return [event for event in run.events if event.kind == kind]


# ---- 1. One engine


def test_inline_and_local_engines_run_the_same_machines_and_tell_the_same_story(inline, local):
    runs = [engine.submit(WordCount(), LINES, reducers=3) for engine in (inline, local)]
    assert list(runs[0].result()) == list(runs[1].result())
    stories = [{(e.kind, e.attempt) for e in run.events if e.kind != "spilled"} for run in runs]
    assert stories[0] == stories[1]
    assert ("committed", "reduce-2.0") in stories[0]
    assert {JobTracker, TaskTracker, Worker} < set(map(type, inline._link.machines.values()))


# ---- 2. Exactly once


class DiesOnce(minihop.Job):
    """Scatters records at random, and kills its worker when some of them have been pushed."""

    def __init__(self, folder):
        self.folder = folder

    def mapper(self, index, value):
        self.context.count("records")
        if index == 90 and first_time(self.folder / "died"):
            until((self.folder / "pushed").exists)
            os.kill(os.getpid(), signal.SIGKILL)
        yield random.SystemRandom().randrange(50), (index, PADDING)

    def reducer(self, key, values):
        for index, _ in values:
            yield index, key


def test_a_random_mapper_that_dies_after_pushing_loses_and_doubles_nothing(local, tmp_path):
    run = local.submit(DiesOnce(tmp_path), minihop.items(range(100), splits=1), reducers=4)
    until(lambda: kinds(run, "spilled"))
    (tmp_path / "pushed").touch()
    assert sorted(index for index, _ in run.result()) == list(range(100))
    assert "SIGKILL" in kinds(run, "failed")[0].details["error"]
    assert run.counters == {"records": 100}


def test_a_reducer_that_dies_in_mid_output_writes_each_key_once(local, tmp_path):
    class Dies(Group):
        def reducer(self, key, values):
            if key == 90 and first_time(tmp_path / "died"):
                os._exit(3)
            yield key, PADDING

    local.run(Dies(), [(key, 0) for key in range(100)], reducers=1, output=tmp_path / "out")
    written = (tmp_path / "out" / "part-00000").read_text().splitlines()
    assert [int(line.partition("\t")[0]) for line in written] == list(range(100))
    assert (tmp_path / "died").exists()


def test_no_output_is_visible_until_every_partition_has_committed(local, tmp_path):
    class Waits(WordCount):
        def reducer_teardown(self):
            if self.context.partition == 1:
                until((tmp_path / "go").exists)

    run = local.submit(Waits(), LINES, reducers=2, output=tmp_path / "out")
    until(lambda: "reduce-0.0" in {event.attempt for event in kinds(run, "committed")})
    assert not (tmp_path / "out").exists()
    (tmp_path / "go").touch()
    run.wait()
    assert sorted(os.listdir(tmp_path / "out")) == ["_SUCCESS", "part-00000", "part-00001"]
    assert sorted(os.listdir(tmp_path)) == ["go", "out"]


# ---- 3. Repeatable


class Stateful(minihop.Job):
    """Shows its splits, its batches, its random numbers, its partition, and whether it is a fresh object."""

    calls = 0

    def batch_mapper(self, lines):
        self.calls += 1
        yield self.context.position, (self.calls, len(lines), self.context.rng.random())

    def reducer(self, position, values):
        self.calls += 1
        yield position, (self.context.partition, self.calls, values)


def test_the_result_depends_on_neither_workers_nor_snapshots(local, tmp_path):
    (path := tmp_path / "in.txt").write_text("some words\n" * 50_000)
    expected = list(local.run(Stateful(), minihop.text(path)))
    assert len(expected) == 8
    for workers, snapshots in [(1, None), (3, 0.1), (8, "1ms")]:
        with minihop.inline(workers) as engine:
            assert list(engine.run(Stateful(), minihop.text(path), snapshots=snapshots)) == expected


def test_counters_leave_out_combining_snapshots_and_failed_attempts(inline, tmp_path):
    class Counts(WordCount):
        def mapper(self, index, line):
            self.context.count("lines")
            if index == 75 and first_time(tmp_path / "failed"):
                raise OSError("a passing fault")
            yield from super().mapper(index, line)

        def reducer(self, word, counts):
            self.context.count("words")
            yield word, sum(counts)

        combiner = reducer

    run = inline.submit(Counts(), LINES, snapshots=0.2)
    assert len(list(run.snapshots())) > 2
    assert kinds(run, "failed")
    assert run.counters == {"lines": len(LINES), "words": len(COUNTS)}


# ---- 4. Ordered


def test_keys_are_reduced_in_order_whatever_their_types(engine):
    keys = [None, -1.5, 0, 2, 2**70, "", "B", "a", "é", b"", b"a", (), (None,), (1, "a"), (1, "b"), ("a",)]
    pairs = [(key, 0) for key in random.Random(0).sample(keys, len(keys))]
    assert [key for key, _ in engine.run(Group(), pairs, reducers=1)] == keys


def test_values_come_in_input_order_though_the_first_map_ends_last(local, tmp_path):
    class FirstIsLast(Group):
        def mapper(self, index, value):
            if index == 0:
                until((tmp_path / "go").exists)
            yield "key", index

    run = local.submit(FirstIsLast(), minihop.items(range(40), splits=4))
    until(lambda: len(kinds(run, "committed")) == 3)
    (tmp_path / "go").touch()
    assert dict(run.result()) == {"key": list(range(40))}


# ---- 5. Pipelined


class Blocks(minihop.Job):
    """Emits a few spills' worth, and then waits to be let go."""

    def __init__(self, folder):
        self.folder = folder

    def mapper(self, index, value):
        if index == 99:
            (self.folder / "blocked").touch()
            until((self.folder / "go").exists)
        yield index, PADDING

    def reducer(self, index, values):
        yield index, len(values)


@pytest.mark.parametrize("pipeline", [True, False])
def test_a_reducers_host_holds_data_while_the_map_that_made_it_is_blocked(tmp_path, pipeline):
    with minihop.local(2, trackers=2) as engine:
        run = engine.submit(Blocks(tmp_path), minihop.items(range(100), splits=1), pipeline=pipeline)
        until((tmp_path / "blocked").exists)
        mapping = until(lambda: kinds(run, "launched"))[0].details["tracker"]

        def holders():
            return {path.name.rpartition("-")[0] for path in Path(engine._scratch.path).glob("*.spills")}

        if pipeline:
            until(lambda: holders() - {mapping})
        else:
            assert until(holders) == {mapping}
        (tmp_path / "go").touch()
        assert dict(run.result()) == dict.fromkeys(range(100), 1)


@pytest.mark.parametrize("lagging", [False, True])
def test_output_is_held_back_and_combined_further_while_a_host_lags(lagging):
    with minihop.inline(2, trackers=2) as engine:
        network, held, pushes = engine._link, [], []
        deliver = network.deliver
        network.clock = partial(next, count(step=0.05))  # Every step of the map takes long.

        def meddle(sender, to, message):
            if isinstance(message, Push):
                pushes.append(message)
            if isinstance(message, Ended):
                network.mail += held * (to == "jobtracker" and message.attempt == "map-0.0")
            if lagging and isinstance(message, Stored) and not held:
                held.append((sender, to, message))
            else:
                deliver(sender, to, message)

        network.deliver = meddle
        assert dict(engine.run(WordCount(), minihop.items(LINES, splits=1))) == COUNTS
    assert len(pushes) == 2 if lagging else len(pushes) > 20


# ---- 6. Consistent snapshots


class Everywhere(minihop.Job):
    """Sends each record to every partition, so that each says which records it has seen."""

    def mapper(self, index, value):
        for partition in range(3):
            yield partition, [index]

    def partitioner(self, key, n):
        return key

    def reducer(self, partition, lists):
        yield partition, sorted(index for indexes in lists for index in indexes)

    combiner = reducer


def check_snapshots(run, records):
    snapshots = list(run.snapshots())
    for snapshot in snapshots:
        first, *others = dict(snapshot).values()
        assert others == [first, first]
        assert len(set(first)) == len(first) == pytest.approx(snapshot.progress * records)
    progress = [snapshot.progress for snapshot in snapshots]
    assert progress == sorted(set(progress))
    assert progress[-1] == 1.0
    return progress


@pytest.mark.parametrize(("workers", "splits"), [(1, 1), (1, 8), (3, 2), (3, 30)])
def test_a_snapshot_is_the_result_on_one_subset_and_nothing_starves_them(workers, splits):
    with minihop.inline(workers, trackers=workers) as engine:
        run = engine.submit(
            Everywhere(), minihop.items(range(3000), splits=splits), reducers=3, snapshots=0.1
        )
        assert len(check_snapshots(run, 3000)) >= 5


@pytest.mark.parametrize("snapshots", [0.1, "10ms"])
def test_a_snapshot_comes_while_the_only_worker_is_stuck_in_a_map(tmp_path, snapshots):
    class Stuck(Everywhere):
        def mapper(self, index, value):
            time.sleep(0.001)
            if index == 150:
                until((tmp_path / "go").exists)
            yield from super().mapper(index, value)

    with minihop.local(1) as engine:
        run = engine.submit(Stuck(), minihop.items(range(200), splits=1), reducers=3, snapshots=snapshots)
        assert 0 < next(run.snapshots()).progress <= 0.75
        (tmp_path / "go").touch()
        check_snapshots(run, 200)


def test_after_a_failure_snapshots_pause_until_progress_passes_the_last(inline, tmp_path):
    class Fails(Everywhere):
        def mapper(self, index, value):
            if index == 650 and first_time(tmp_path / "failed"):
                raise OSError("a passing fault")
            yield from super().mapper(index, value)

    run = inline.submit(Fails(), minihop.items(range(1000), splits=1), reducers=3, snapshots=0.1)
    assert len(check_snapshots(run, 1000)) >= 8
    assert kinds(run, "failed")


def test_a_snapshot_that_falls_due_during_another_is_skipped(local, tmp_path):
    class SlowSnapshots(Everywhere):
        def reducer(self, partition, lists):
            until((tmp_path / "go").exists)
            yield from super().reducer(partition, lists)

    run = local.submit(SlowSnapshots(), minihop.items(range(1000), splits=10), reducers=3, snapshots=0.1)
    until(lambda: len(kinds(run, "committed")) == 10)
    (tmp_path / "go").touch()
    assert len(check_snapshots(run, 1000)) == 2


def test_a_job_that_emits_in_teardown_counts_toward_snapshots_as_it_commits(inline):
    class Hoards(Everywhere):
        def setup(self):
            self.indexes = []

        def mapper(self, index, value):
            self.indexes.append(index)

        def teardown(self):
            for partition in range(3):
                yield partition, self.indexes

    run = inline.submit(Hoards(), minihop.items(range(400), splits=4), reducers=3, snapshots=0.05)
    progress = check_snapshots(run, 400)
    assert len(progress) > 1 and set(progress) <= {0.25, 0.5, 0.75, 1.0}


# ---- 8. Loud failure. What becomes of processes is in test_processes.py.


def test_an_exception_comes_with_its_traceback_its_file_and_its_record(engine, tmp_path):
    class Parses(minihop.Job):
        def mapper(self, offset, line):
            yield int(line), 1

    (path := tmp_path / "in.txt").write_text("1\n" * 40 + "forty-one\n" + "2\n" * 9)
    with pytest.raises(minihop.JobFailed) as failure:
        engine.run(Parses(), minihop.text(path, split_size=16), output=tmp_path / "out")
    for part in ["Traceback", "yield int(line), 1", "ValueError", f"{path}, line 41", "'forty-one'"]:
        assert part in str(failure.value)
    assert os.listdir(tmp_path) == ["in.txt"]


def test_a_reducers_exception_names_its_key(engine):
    class Divides(Group):
        def reducer(self, key, values):
            yield key, 1 / values[0]

    with pytest.raises(minihop.JobFailed, match=r"(?s)ZeroDivisionError.*the key 'b'"):
        engine.run(Divides(), [("a", 1), ("b", 0)])


@pytest.mark.parametrize(
    ("end", "said"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "killed by SIGKILL"),
        (lambda: os._exit(7), "exited with status 7"),
        (lambda: __import__("sys").exit(1), "SystemExit"),
    ],
)
def test_a_task_that_always_ends_its_worker_fails_the_job_and_not_the_engine(local, end, said):
    class Ends(minihop.Job):
        def mapper(self, index, value):
            end()

    with pytest.raises(minihop.JobFailed, match=f"(?s)failed 2 times.*{said}"):
        local.run(Ends(), [0], max_attempts=2)
    assert dict(local.run(WordCount(), LINES)) == COUNTS
