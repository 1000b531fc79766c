"""One set of claims, on every kind of engine. Spark has two executors, each a process of its own."""

import os
import random
import shutil
import signal
import sys
from collections import Counter
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import psutil
import pytest
from clouds import clouds
from commands import EXAMPLES
from commands import minihop as command
from daemons import Daemons
from hadoop import SHORT_LIVED
from jobs import Copy, Group, WordCount, first_time, reference, until
from reading import write

import minihop
from minihop.algorithms import FacilityLocation, KMeans, TextClustering

pytestmark = pytest.mark.timeout(300)

LINES = [f"w{number % 7} w{number % 11} all" for number in range(400)]
COUNTS = Counter(" ".join(LINES).split())


@pytest.fixture(scope="module")
def session():
    from pyspark.sql import SparkSession

    if not shutil.which("java"):
        pytest.skip("install Java 17")
    with pytest.MonkeyPatch.context() as patch:
        home = str(Path(find_spec("pyspark").origin).parent)
        names = {
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_HOSTNAME": "localhost",
            "SPARK_SCALA_VERSION": "2.13",
            "SPARK_SUBMIT_OPTS": SHORT_LIVED,
        }
        for name, value in (names | {"SPARK_HOME": home, "PYSPARK_PYTHON": sys.executable}).items():
            patch.setenv(name, value)
        settings = {"spark.ui.enabled": False, "spark.log.level": "OFF", "spark.shuffle.io.maxRetries": 0}
        settings |= {
            "spark.default.parallelism": 2,
            "spark.ui.showConsoleProgress": False,
            "spark.locality.wait": 0,
            "spark.executor.extraJavaOptions": SHORT_LIVED,
        }
        with SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate() as it:
            yield it


@pytest.fixture(scope="module", params=["inline", "local", "daemons", "spark"])
def engine(request):
    if request.param == "daemons":
        with Daemons(heartbeat=1) as daemons:
            daemons.start_jobtracker()
            for name in "ab":
                daemons.start_tracker(name)
            with daemons.connect() as engine:
                yield engine
        return
    start = getattr(minihop, request.param)
    with start(request.getfixturevalue("session") if request.param == "spark" else 2) as engine:
        yield engine


@dataclass
class Box:
    numbers: object


def test_keys_values_and_order(engine):
    class Ordered(Group):
        def partitioner(self, key, n):
            return isinstance(key, str)

    pairs = [
        (key, Box([place])) for place, key in enumerate([2, "b", None, 1.0, (1, "x"), True, b"z", "a", 1] * 3)
    ]
    found = list(engine.run(Ordered(), minihop.items(pairs, splits=5), reducers=2))
    assert [repr(key) for key, _ in found] == ["None", "1.0", "2", "b'z'", "(1, 'x')", "'a'", "'b'"]
    assert dict(found) == dict(reference(Group(), enumerate(pairs)))
    assert list(engine.run(WordCount(), [])) == list(engine.run(Copy(), [])) == []


def test_a_chain_on_named_inputs_with_counters_logs_and_a_bad_record(engine):
    class Tags(minihop.Job):
        def mapper(self, key, line):
            self.context.count(self.context.input)
            yield from ((word, 1 // len(line)) for word in line.split() or [""])

        def reducer(self, word, values):
            self.context.count("words")
            yield word, len(values)

    class Largest(minihop.Job):
        def mapper(self, word, count):
            yield None, (count, word)

        def reducer(self, key, counts):
            print("nearly done")
            yield max(counts)

    inputs = {"file": minihop.text(write("\n".join(LINES)), split_size=999), "list": ["all", ""]}
    run = engine.submit(minihop.chain(Tags(), Largest()), inputs, reducers=[3, 2], skip_bad=1)
    assert list(run.result()) == [(401, "all")]
    assert (run.counters, list(run.logs.values())) == (
        {"file": 400, "list": 1, "words": 12},
        ["nearly done\n"],
    )
    assert len(run.skipped) == 1 and "ZeroDivisionError" in run.skipped[0]


def test_a_failure_has_its_traceback_and_leaves_no_output(engine, tmp_path):
    class Breaks(WordCount):
        def reducer(self, word, counts):
            yield word, 1 / (word != "all")

        combiner = None

    with pytest.raises(minihop.JobFailed, match=r"(?s)in reducer.*ZeroDivisionError.*the key 'all'"):
        engine.run(Breaks(), LINES, output=tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_output_folders_and_a_large_result(engine, tmp_path):
    engine.submit(WordCount(), LINES, output=tmp_path / "out", reducers=3).wait()
    assert sorted(os.listdir(tmp_path / "out")) == ["_SUCCESS", "part-00000", "part-00001", "part-00002"]
    lines = [line for _, line in engine.run(Copy(), minihop.text(tmp_path / "out"))]
    assert sorted(lines) == sorted(f"{word}\t{count}" for word, count in COUNTS.items())
    assert list(engine.run(Copy(), range(200_000))) == list(enumerate(range(200_000)))


def test_a_cached_input_is_parsed_once_and_outputs_and_tables_feed_later_jobs(engine, tmp_path):
    class Numbers(minihop.Input):
        def pieces(self):
            return range(4)

        def read(self, piece):
            with open(tmp_path / "reads", "a") as log:
                log.write(".")
            return [(piece, piece)]

    class Scales(Group):
        def mapper(self, key, value):
            yield key, np.sum(value) * self.table.value[key]

    (job := Scales()).table = engine.share(np.arange(4) + 1)
    cached = engine.cache(Numbers())
    for _ in range(4):
        numbers = engine.submit(job, cached).output()
    assert len((tmp_path / "reads").read_text()) <= 8  # A task that would wait may take a copy elsewhere.
    twice = engine.submit(job, {"one": numbers, "two": engine.submit(Copy(), numbers).output()}).output()
    assert dict(engine.run(Copy(), twice)) == {key: [key * (key + 1) ** 2] * 2 for key in range(4)}


def test_a_run_can_be_cancelled(engine, tmp_path):
    class Slow(Copy):
        def mapper(self, key, value):
            yield key, sum(range(10**5))

    (run := engine.submit(Slow(), range(10**5), output=tmp_path / "out")).cancel()
    with pytest.raises(minihop.JobCancelled):
        run.result()
    assert dict(engine.run(WordCount(), LINES)) == COUNTS


@pytest.mark.parametrize("kind", [KMeans, FacilityLocation, TextClustering])
def test_the_algorithms_give_the_same_bits(engine, kind):
    data = LINES if kind is TextClustering else clouds(3000)[0]
    ours, theirs = (kind(3, random_state=0, engine=it).fit(data) for it in (engine, None))
    assert (ours.cluster_centers_ == theirs.cluster_centers_).all() and (ours.labels_ == theirs.labels_).all()


# ---- Spark alone


def test_no_record_is_lost_or_doubled_when_an_executor_dies_under_a_random_mapper(session, tmp_path):
    class Scatters(minihop.Job):
        def mapper(self, index, value):
            self.context.count("records")
            (tmp_path / f"map-{index // 100}-{os.getpid()}").touch()
            until(lambda: len(list(tmp_path.glob("map-*"))) > 1)  # So each executor has a map's output.
            yield random.SystemRandom().randrange(1000), index

        def setup(self):
            if self.context.partition == 5 and first_time(tmp_path / "killed"):
                executor = next(
                    it
                    for it in psutil.Process().parents()
                    if "CoarseGrainedExecutorBackend" in " ".join(it.cmdline())
                )
                executor.send_signal(signal.SIGKILL)
                os._exit(1)

        def reducer(self, key, indexes):
            (tmp_path / f"reduce-{self.context.partition}-{self.attempt}").touch()
            yield from ((index, None) for index in indexes)

        @property
        def attempt(self):
            return sys.modules["pyspark"].TaskContext.get().taskAttemptId()

    with minihop.spark(session) as engine:
        result = engine.run(Scatters(), minihop.items(range(200), splits=2), reducers=8)
    assert sorted(index for index, _ in result) == list(range(200))
    assert result.counters == {"records": 200}
    assert len(list(tmp_path.glob("reduce-0-*"))) > 1  # Spark alone would have kept the first.


def test_executors_on_other_hosts_get_the_drivers_files_and_send_their_output_back(session, tmp_path):
    class Elsewhere(WordCount):
        """While it runs, no file's identity matches this host's."""

        def setup(self):
            files = sys.modules["minihop.inputs.files.file"]
            self.usual, files._kernel = files._kernel, lambda: "another host"
            assert self.table.value == "here"

        def teardown(self):
            sys.modules["minihop.inputs.files.file"]._kernel = self.usual

    with minihop.spark(session) as engine:
        engine._link.remote = True
        (job := Elsewhere()).table = engine.share("here")
        engine.submit(job, minihop.text(write("\n".join(LINES))), reducers=1, output=tmp_path / "out").wait()
    assert (tmp_path / "out/part-00000").read_text() == "".join(
        f"{word}\t{COUNTS[word]}\n" for word in sorted(COUNTS)
    )


def test_what_spark_cannot_do_names_the_engine_that_can(session):
    with minihop.spark(session) as engine:
        attempts = [
            lambda: engine.submit(WordCount(), LINES, snapshots=0.5),
            lambda: engine.submit(WordCount(), minihop.text("*:/var/log")),
            lambda: engine.stream(WordCount(), LINES, "rows:5"),
            engine.dashboard,
        ]
        for attempt in attempts:
            with pytest.raises(minihop.JobError, match=r"use minihop.local\(\) or minihop.connect"):
                attempt()


def test_a_session_that_is_running_is_not_taken_over(session):
    with pytest.raises(minihop.MinihopError, match="has a SparkSession already"):
        minihop.spark("local[1]")


def test_a_command_starts_its_own_session(session):
    clean = {name: value for name, value in os.environ.items() if not name.startswith("PYSPARK")}
    done = command("run", EXAMPLES / "wordcount.py", write("a b a"), "--spark", "local[1]", env=clean)
    assert sorted(done.stdout.splitlines()) == ["a\t2", "b\t1"]
    assert done.stderr == ""
