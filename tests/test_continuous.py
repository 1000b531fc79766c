"""Continuous queries: their windows, their sources and their checkpoints."""

import gzip
import itertools
import json
import os
import random
import runpy
import shutil
import socket
import subprocess
import time
from collections import Counter, defaultdict
from types import SimpleNamespace

import pytest
import zmq
from commands import EXAMPLES, MINIHOP
from commands import minihop as command
from daemons import Daemons
from effort import cases
from hypothesis import given, settings
from hypothesis import strategies as st
from jobs import Copy, WordCount, reference, until
from reading import public

import minihop
from minihop.runtime.simulation import Simulation


class Lists(minihop.Job):
    """A record is its own time."""

    def event_time(self, index, moment):
        return moment

    def mapper(self, index, moment):
        yield moment % 3, [index]

    def reducer(self, key, lists):
        yield key, [index for indexes in lists for index in indexes]


class Sets(Lists):
    def reducer(self, key, lists):
        yield key, sorted(index for indexes in lists for index in indexes)

    combiner = reducer


class Trickle(minihop.Stream):
    """A list, in reads of the given sizes. It may crash once, at the first read from some position on."""

    def __init__(self, values, sizes, crash_at=None):
        self.values, self.sizes, self.crash_at = values, itertools.cycle(sizes), crash_at

    def read(self, position):
        if self.crash_at is not None and (position or 0) >= self.crash_at:
            self.crash_at = None
            raise ConnectionError
        keys = range(len(self.values))[position or 0 :][: next(self.sizes)]
        return (keys, [self.values[key] for key in keys], keys.stop) if keys else None


def expected_windows(by, moments, step, panes, lateness, totals):
    """By each window's end, its records. And the late ones."""
    in_pane, late, latest = defaultdict(list), [], -99
    for index, moment in enumerate(moments):
        latest = max(latest, moment)
        if by == "event" and moment // step < (latest - lateness) // step:
            late.append((index, moment))
        else:
            in_pane[(moment if by == "event" else index) // step].append((index, moment))
    lasts = sorted({pane + shift for pane in in_pane for shift in range(1 if by == "rows" else panes)})
    return {
        (last + 1) * step: [
            record
            for pane in sorted(in_pane)
            if pane <= last and (totals or pane > last - panes)
            for record in in_pane[pane]
        ]
        for last in lasts
    }, late


@settings(max_examples=cases(100))
@given(
    st.data(), st.sampled_from(["rows", "event"]), st.sampled_from([Lists(), Sets()]), st.integers(0, 10**6)
)
def test_each_window_is_the_batch_job_on_its_records_through_faults(tmp_path_factory, data, by, job, seed):
    rng, world = random.Random(seed), Simulation(seed, step=0.002)
    moments = [index + rng.randint(-6, 6) for index in range(data.draw(st.integers(0, 40)))]
    step, totals = rng.randint(2, 7), isinstance(job, Sets) and rng.random() < 0.3
    panes, lateness, unit = 1 if totals else rng.randint(1, 3), rng.randint(0, 8), "s" * (by == "event")
    options = {"totals": totals, "slide": None if totals else f"{step}{unit}", "keep_late": True}
    options |= {"lateness": f"{lateness}s"} if by == "event" else {}
    options["checkpoint"] = tmp_path_factory.mktemp("checkpoint")
    for host in "ab":
        world.start_tracker(host)
    for _ in range(3):
        world.at(rng.uniform(0, 9), rng.choice([world.start_jobtracker, lambda: world.start_tracker("a")]))
    source, found = Trickle(moments, [rng.randint(1, 20) for _ in range(3)], rng.randint(0, 50)), {}
    with world.engine() as engine:
        for stop_after in (rng.randint(1, 4), None, None):
            windows = engine.stream(job, source, f"{by}:{step * panes}{unit}", **options)
            try:
                for window in itertools.islice(windows, stop_after):
                    seen = window.end, sorted(window), list(window.late_records or ())
                    assert found.setdefault(window.id, seen) == seen  # One that repeats is the same.
            except ConnectionError:
                pass
            windows.close()
    windows, late = expected_windows(by, moments, step, panes, lateness, totals)
    assert list(found) == list(range(len(found)))
    assert [(end, pairs) for end, pairs, _ in found.values() if pairs] == [
        (end, sorted(reference(job, records))) for end, records in windows.items()
    ]
    assert [record for *_, records in found.values() for record in records] == late


def test_clock_windows_lose_nothing_and_work_with_a_chain(local):
    def slowly():
        for _ in range(30):
            time.sleep(0.01)
            yield "a b a"

    windows = list(local.stream(minihop.chain(WordCount(), Copy()), slowly(), "clock:50ms"))
    assert len(windows) > 1 and all(
        window.end - window.start == pytest.approx(0.05, abs=1e-4) for window in windows
    )
    assert sum((Counter(dict(window)) for window in windows), Counter()) == {"a": 60, "b": 30}


def test_a_clock_window_does_not_wait_for_the_next_ones_records(inline, monkeypatch):
    now, reads = 1000.5, []

    def sleep(seconds):
        nonlocal now
        now += 1

    class Ticks(minihop.Stream):
        def read(self, position):
            reads.append(now)
            return [0], ["tick"], len(reads)

    clock = SimpleNamespace(time=lambda: now, monotonic=lambda: now, sleep=sleep)
    for module in ["query", "panes"]:
        monkeypatch.setattr(f"minihop.client.continuous.{module}.time", clock)
    window = next(inline.stream(WordCount(), Ticks(), "clock:1s"))
    assert (window.end, dict(window), reads) == (1001, {"tick": 1}, [1000.5])


def test_a_long_window_is_combined_as_it_grows(inline, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "minihop.client.continuous.query._SAVE_EVERY", 0
    )  # Old files go when the state is saved.
    sizes = []

    class Watched(Trickle):
        def read(self, position):
            sizes.append(sum(path.stat().st_size for path in tmp_path.glob("pane-*")))
            return super().read(position)

    source = Watched([f"w{number % 1000}" for number in range(720_000)], [12_000])
    (window,) = inline.stream(WordCount(), source, "rows:720000", checkpoint=tmp_path)
    assert set(dict(window).values()) == {720}
    assert max(sizes) < 20 * 7000


def test_a_mapper_can_flush_for_an_early_look(inline):
    class Alerts(WordCount):
        def mapper(self, key, line):
            if line == "fire":
                self.context.flush()
            yield line, 1

    class Endless(minihop.Stream):
        def read(self, position):
            return ([], [], 2) if position else ([0, 1], ["calm", "fire"], 2)

    window = next(inline.stream(Alerts(), Endless(), "rows:1000"))
    assert (window.id, window.final, dict(window), window.counters) == (0, False, {"calm": 1, "fire": 1}, {})
    assert inline.run(Alerts(), ["fire"]).counters == {}


def test_a_slow_query_slows_its_source(inline):
    counter = itertools.count()
    windows = inline.stream(Copy(), counter, "rows:1000")
    next(windows)
    time.sleep(0.2)
    assert next(counter) < 40_000
    windows.close()


@pytest.mark.parametrize(
    ("window", "options", "said"),
    [
        ("1000", {}, "rows:1000"),
        ("rows:10", {"slide": 3}, "whole slides"),
        ("clock:1s", {"lateness": "1s"}, "event time"),
        ("event:1m", {}, "event_time"),
        ("rows:10", {"totals": True}, "combiner"),
    ],
)
def test_a_query_that_makes_no_sense_is_refused(inline, window, options, said):
    with pytest.raises((ValueError, minihop.JobError), match=said):
        inline.stream(Copy(), [], window, **options)


def test_a_checkpoint_of_format_1_resumes_and_is_refused_to_another_query(inline, tmp_path):
    state = {
        "format": 1,
        "query": "WordCount on a list in rows 1 x 2.000, lateness 0.000",
        "position": 3,
        "rows": 3,
    }
    state |= {"latest": None, "closed": 1, "emitted": 1, "windows": 1, "skipped": 0, "files": 2, "late": None}
    block = b"\x91\x92\x91\xa1c\x91\x01"
    state["panes"] = {"1": {"file": "pane-2", "sizes": [len(block)], "counters": {}, "merged": 0}}
    (tmp_path / "state.json").write_text(json.dumps(state))
    (tmp_path / "pane-2").write_bytes(block + b"what a crash left")
    with pytest.raises(minihop.MinihopError, match="another query"):
        inline.stream(WordCount(), [], "rows:3", checkpoint=tmp_path)
    (window,) = inline.stream(WordCount(), list("abcd"), "rows:2", checkpoint=tmp_path)
    assert (window.id, dict(window)) == (1, {"c": 1, "d": 1})


# ---- Sources


class Reader:
    """Each read is by a new stream, from a position that has been through JSON, as after a crash."""

    def __init__(self, path):
        self.path, self.position = path, None

    def __call__(self):
        lines = []
        while True:
            _, values, position = minihop.follow(self.path).read(self.position)
            lines, self.position = [*lines, *values], json.loads(json.dumps(position))
            if not values:
                return lines


def append(path, text):
    with open(path, "a", newline="") as file:
        file.write(text)


def test_a_followed_file_through_half_lines_rotation_and_truncation(tmp_path):
    read, log = Reader(path := tmp_path / "app.log"), lambda suffix: tmp_path / f"app.log{suffix}"
    append(path, "\ufeffoné\r\ntw")
    assert read() == ["oné"]
    append(path, "o\n")
    path.rename(log(".1"))
    path.touch()
    assert read() == ["two"]
    append(log(".1"), "three")  # The writer has yet to open the new file.
    append(path, "four\n")
    assert read() == ["three", "four"]
    append(path, "five\n")
    shutil.copy(path, log(".2"))
    path.write_text("a longer line after the truncation\n")
    assert read() == ["five", "a longer line after the truncation"]
    path.write_text("six\n")
    assert read() == ["six"]
    for number, line in enumerate(["seven\n", "eight\n"], 3):  # Twice, while nobody reads.
        append(path, line)
        os.utime(path, (time.time() + number, time.time() + number))
        path.rename(log(f".{number}"))
    append(path, "nine\n")
    assert read() == ["seven", "eight", "nine"]


def test_a_watched_folder(tmp_path):
    read = Reader(tmp_path)
    append(tmp_path / "b", "one\ntw")
    append(tmp_path / ".draft", "three\n")
    assert read() == ["one"]
    (tmp_path / ".draft").rename(tmp_path / "a")
    (tmp_path / "b").rename(tmp_path / "c")
    append(tmp_path / "c", "o")
    assert read() == ["three"]
    os.utime(tmp_path / "c", (0, 0))  # Nobody is going to end that line.
    assert (read(), read()) == (["two"], [])


def test_a_file_that_is_copied_and_truncated_in_a_watched_folder_is_read_once(tmp_path):
    read = Reader(tmp_path)
    append(log := tmp_path / "app.log", "one\rtwo\n")
    assert read() == ["one", "two"]
    append(log, "three\n")
    shutil.copy(log, tmp_path / "app.log.1")
    log.write_text("four\n")
    (tmp_path / "app.log.2.gz").write_bytes(gzip.compress(b"old\n"))
    assert sorted(read()) == ["four", "three"]


def test_tenths_of_a_second_and_a_source_that_reuses_its_object(inline):
    class Tenths(Copy):
        def event_time(self, index, record):
            return 1_700_000_000 + record["tenth"] / 10

    def reused():
        record = {}
        for record["tenth"] in range(10):
            yield record

    found = [list(window) for window in inline.stream(Tenths(), reused(), "event:100ms")]
    assert found == [[(tenth, {"tenth": tenth})] for tenth in range(10)]


def test_a_stream_that_ended_cannot_be_resumed_with_more(inline, tmp_path):
    inline.stream(WordCount(), ["a"], "rows:2", checkpoint=tmp_path)  # Dropped, it lets go of its lock.
    assert len(list(inline.stream(WordCount(), ["a"], "rows:2", checkpoint=tmp_path))) == 1
    with pytest.raises(minihop.InputError, match="has grown"):
        list(inline.stream(WordCount(), ["a", "b"], "rows:2", checkpoint=tmp_path))


def test_standard_input_and_a_chain_from_the_command():
    done = command(
        "run",
        EXAMPLES / "top_words.py",
        "-",
        "--follow",
        "--window",
        "rows:2",
        "--set",
        "k=1",
        input="a\na b\nc",
    )
    assert done.stdout == "0\ta\t2\n1\tc\t1\n"


def test_tcp_and_zeromq(inline):
    with socket.create_server(("127.0.0.1", 0)) as server:
        stream = minihop.follow(f"tcp://127.0.0.1:{server.getsockname()[1]}")
        stream.read(None)
        with server.accept()[0] as connection:
            connection.sendall(b"a b\na")
    assert [dict(window) for window in inline.stream(WordCount(), stream, "rows:9")] == [{"a": 2, "b": 1}]
    with zmq.Context() as context, context.socket(zmq.PUSH) as push:
        stream = minihop.follow(f"zmq://127.0.0.1:{push.bind_to_random_port('tcp://127.0.0.1')}")
        for message in (b"a b", b"a\n"):
            push.send(message)
        assert dict(next(inline.stream(WordCount(), stream, "rows:2"))) == {"a": 2, "b": 1}


def test_the_monitor_example_names_the_host_that_stands_out():
    example = runpy.run_path(EXAMPLES / "monitor.py")

    class Load(example["Load"]):
        def read(self, position):
            moments, (load,), _ = super().read(position)
            return moments, [load + 1000 * os.getcwd().endswith("/b")], None

    with Daemons() as daemons:
        daemons.start_jobtracker()
        for name in "abc":
            daemons.start_tracker(name)
        with daemons.connect() as engine:
            window = next(engine.stream(example["Outliers"](), minihop.everywhere(Load(), 0.01), "rows:30"))
    assert "b" in dict(window) and len(dict(window)) == 1


def test_windows_of_a_web_log_match_an_independent_count_through_ten_kills(tmp_path):
    text = gzip.decompress(public("logs/nasa_19950801.tsv.gz").read_bytes())
    expected = defaultdict(Counter)
    for fields in (line.split(b"\t") for line in text.splitlines()[1:]):
        expected[int(fields[2]) // 60].update(requests=1, errors=int(fields[5]) >= 400)
    (log := tmp_path / "access.tsv").touch()
    out, rng = tmp_path / "out", random.Random(0)
    words = ["run", EXAMPLES / "weblog.py", log, "--window", "event:1m", "--skip-bad", "1", "--workers", "1"]
    words += ["--checkpoint", tmp_path / "checkpoint", "-o", out]
    written = {}
    for start, stop in itertools.pairwise(len(text) * part // 10 for part in range(11)):
        with open(log, "ab") as file:
            file.write(text[start:stop])
        with subprocess.Popen([MINIHOP, *words, "--follow"], stderr=subprocess.DEVNULL) as process:
            wanted = len(written) + rng.randint(1, 15)
            until(lambda wanted=wanted: len(list(out.glob("window-*"))) >= wanted)
            process.kill()
        written = {folder: folder.stat().st_ino for folder in out.glob("window-*")} | written
    command(*words)
    assert all(folder.stat().st_ino == inode for folder, inode in written.items())
    lines = ((folder / "part-00000").read_text().splitlines() for folder in sorted(out.iterdir()))
    found = [{kind: int(count) for kind, count in map(str.split, window)} for window in lines]
    assert found == [dict(counts) for _, counts in sorted(expected.items())]
