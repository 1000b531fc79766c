"""Real daemons on loopback: the commands, and what happens when each process is killed or frozen."""

import ctypes
import json
import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass

import psutil
import pytest
from commands import EXAMPLES, MINIHOP
from commands import minihop as command
from daemons import Daemons, family, kill_tree, signal_all, workers_of
from jobs import Copy, WordCount, first_time, until

import minihop

LINES = [f"w{number % 7} w{number % 11} all" for number in range(400)]
COUNTS = Counter(" ".join(LINES).split())


@pytest.fixture
def daemons():
    with Daemons() as daemons:
        daemons.start_jobtracker()
        for name in "ab":
            daemons.start_tracker(name)
        yield daemons


@pytest.fixture(scope="module")
def lasting():
    """For the tests that harm no daemon."""
    with Daemons(heartbeat=0.5) as daemons:
        daemons.start_jobtracker()
        for name in "ab":
            daemons.start_tracker(name)
        yield daemons


class Waits(WordCount):
    """In one phase, every task says where it runs, and waits to be let go."""

    def __init__(self, folder, phase):
        self.folder, self.phase = folder, phase

    def setup(self):
        if self.phase == ("map" if self.context.partition is None else "reduce"):
            (self.folder / f"in-{os.path.basename(os.getcwd())}").touch()
            until((self.folder / "go").exists)


def held_in(engine, folder, phase, **options):
    run = engine.submit(Waits(folder, phase), LINES, reducers=4, **options)
    until(lambda: (folder / "in-a").exists() and (folder / "in-b").exists())
    return run


def kinds(run, kind):
    return [event for event in run.events if event.kind == kind]


def as_json(daemons, *arguments):
    return json.loads(command(*arguments, "--connect", daemons.file, "--json").stdout)


# ---- Running it


def test_the_state_is_private_and_the_jobtracker_listens_on_loopback_alone(lasting):
    for path in [
        lasting.file.parent,
        *lasting.file.parent.iterdir(),
        *(lasting.folder / "a").glob("minihop-*"),
    ]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    for daemon in (lasting.jobtracker, *lasting.trackers.values()):
        listening = [entry.laddr.ip for entry in daemon.net_connections() if entry.status == "LISTEN"]
        assert listening == ["127.0.0.1"]


def test_a_second_jobtracker_on_one_folder_is_refused(lasting):
    assert "already running" in command("jobtracker", "--state", lasting.file.parent, status=1).stderr


def test_run_status_jobs_and_logs(lasting, tmp_path):
    (tmp_path / "in.txt").write_text("\n".join(LINES))
    loud = (EXAMPLES / "wordcount.py").read_text() + "\n    def setup(self):\n        print('set \\x1b up')\n"
    (tmp_path / "job.py").write_text(loud)
    command("run", "job.py", "in.txt", "-o", "out", "--connect", lasting.file, cwd=tmp_path)
    lines = [
        line.split("\t") for part in (tmp_path / "out").iterdir() for line in part.read_text().splitlines()
    ]
    assert {word: int(count) for word, count in lines} == COUNTS
    assert [tracker["host"] for tracker in as_json(lasting, "status")["trackers"]] == ["a", "b"]
    job = as_json(lasting, "jobs")["jobs"][-1]
    assert (job["name"], job["state"]) == ("WordCount", "succeeded")
    assert {"source": "map-0.0", "text": "set \x1b up\n"} in as_json(lasting, "logs", job["id"])["logs"]
    env = os.environ | {"MINIHOP_CONNECT": str(lasting.file)}
    assert "[map-0.0] set \\x1b up" in command("logs", job["id"], env=env).stdout
    assert job["id"] in command("jobs", env=env).stdout
    assert "0 of 1" in command("status", env=env).stdout
    assert "no job nonesuch" in command("logs", "nonesuch", env=env, status=1).stderr


def test_another_client_can_cancel_a_job(lasting, tmp_path):
    with lasting.connect() as engine:
        run = held_in(engine, tmp_path, "map", output=tmp_path / "out")
        assert as_json(lasting, "cancel", run.id)["state"] == "cancelled"
        with pytest.raises(minihop.JobCancelled, match="minihop cancel"):
            run.result()
    assert sorted(os.listdir(tmp_path)) == ["in-a", "in-b"]


def test_a_detached_job_writes_its_output_with_no_client_and_is_picked_up_by_id(lasting, tmp_path):
    (path := tmp_path / "in.txt").write_text("\n".join(LINES))
    with lasting.connect(shared=True) as engine:
        job = engine.submit(
            Waits(tmp_path, "map"), minihop.text(path), output=tmp_path / "out", detach=True
        ).id
    (tmp_path / "go").touch()
    until((tmp_path / "out" / "_SUCCESS").exists)
    assert "Wrote" in command("attach", job, "--connect", lasting.file).stderr
    options = "--connect", lasting.file, "--shared", "--detach"
    job = command("run", EXAMPLES / "wordcount.py", path, *options).stdout.strip()
    assert "all\t400" in command("attach", job, "--connect", lasting.file).stdout.splitlines()
    assert "were fetched" in command("attach", job, "--connect", lasting.file, status=1).stderr


def test_a_detached_job_that_fails_leaves_no_output_and_says_why_later(lasting, tmp_path):
    class Fails(Waits):
        def reducer_teardown(self):
            raise OSError("no good")

    (path := tmp_path / "in.txt").write_text("a b")
    with lasting.connect(shared=True) as engine:
        job = engine.submit(
            Fails(tmp_path, "map"), minihop.text(path), output=tmp_path / "o" / "out", detach=True
        ).id
    (tmp_path / "go").touch()
    until(lambda: not os.listdir(tmp_path / "o"))
    with lasting.connect() as engine, pytest.raises(minihop.JobFailed, match="no good"):
        engine.attach(job).result()


def test_whoever_picks_a_job_up_needs_none_of_its_classes(lasting, tmp_path):
    @dataclass
    class Line:
        text: str

    class Wraps(minihop.Job):
        def mapper(self, offset, line):
            yield offset, Line(line)

    (path := tmp_path / "in.txt").write_text("words")
    with lasting.connect(shared=True) as engine:
        job = engine.submit(Wraps(), minihop.text(path), detach=True).id
    assert command("attach", job, "--connect", lasting.file).stdout == '0\t{"text": "words"}\n'


def test_a_job_that_needs_its_client_cannot_be_detached(lasting, tmp_path):
    (path := tmp_path / "in.txt").write_text("a b")
    with lasting.connect() as engine:
        with pytest.raises(minihop.InputError, match="--shared"):
            engine.submit(WordCount(), minihop.text(path), detach=True)
        with pytest.raises(minihop.InputError, match="output of a detached job"):
            engine.submit(WordCount(), minihop.text(f"a:{path}"), detach=True, output=tmp_path / "out")
    assert os.listdir(tmp_path) == ["in.txt"]


def test_files_that_two_tasktrackers_both_see_are_read_once(lasting, tmp_path):
    (path := tmp_path / "in.txt").write_text("a b")
    with lasting.connect() as engine:
        assert dict(engine.run(WordCount(), minihop.text(f"*:{path}"))) == {"a": 1, "b": 1}
        with pytest.raises(minihop.InputError, match=r"no tasktracker is on the host c \(a, b\)"):
            engine.submit(WordCount(), minihop.text(f"c:{path}"))
        with pytest.raises(FileNotFoundError, match="nonesuch"):
            engine.submit(WordCount(), minihop.text(f"*:{tmp_path}/nonesuch"))


# ---- Surviving


@pytest.mark.parametrize("phase", ["map", "reduce"])
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP])
def test_a_job_outlives_a_tasktracker(daemons, tmp_path, phase, ending):
    with daemons.connect() as engine:
        run = held_in(engine, tmp_path, phase, max_attempts=1)
        victims = family(daemons.trackers["a"]) if ending == signal.SIGSTOP else [daemons.trackers["a"]]
        signal_all(victims, ending)
        until(lambda: kinds(run, "lost"))
        (tmp_path / "go").touch()
        signal_all(victims, signal.SIGCONT)  # One that returns must not spoil it.
        assert dict(run.result()) == COUNTS
        if ending == signal.SIGSTOP:
            until(lambda: len(engine.status()["trackers"]) == 2)
        else:
            until(lambda: not os.listdir(daemons.folder / "a"))


def test_a_result_is_made_again_if_its_host_dies_before_it_is_fetched(daemons):
    with daemons.connect() as engine:
        run = engine.submit(WordCount(), LINES, reducers=4)
        run.wait()
        kill_tree(daemons.trackers["a"])
        assert dict(run.result()) == COUNTS


def test_a_tasktracker_that_restarts_on_its_address_is_a_new_one_and_sweeps_up(daemons, tmp_path):
    with daemons.connect() as engine:
        run = held_in(engine, tmp_path, "reduce")
        before = engine.status()["trackers"][0]
        kill_tree(daemons.trackers["a"])
        (left,) = os.listdir(daemons.folder / "a")
        daemons.start_tracker("a", "--bind", before["address"])
        (tmp_path / "go").touch()
        assert dict(run.result()) == COUNTS
        after = engine.status()["trackers"][-1]
    assert after["address"] == before["address"] and after["id"] != before["id"]
    assert left not in os.listdir(daemons.folder / "a")


@pytest.mark.parametrize("phase", ["map", "reduce"])
def test_a_job_outlives_the_jobtracker(daemons, tmp_path, phase):
    with daemons.connect(shared=True) as engine:
        run = held_in(engine, tmp_path, phase, output=tmp_path / "out")
        before = daemons.file.read_text()
        kill_tree(daemons.jobtracker)
        daemons.start_jobtracker()
        (tmp_path / "go").touch()
        assert dict(run.result()) == COUNTS
        assert any(event.attempt.endswith("r1") for event in kinds(run, "committed"))
        assert dict(engine.run(WordCount(), LINES)) == COUNTS
    assert daemons.file.read_text() == before
    assert len(os.listdir(tmp_path / "out")) == 5


@pytest.fixture
def stuck_command(tmp_path):
    (tmp_path / "temp").mkdir()
    (tmp_path / "job.py").write_text(
        "import minihop, time\nclass Stuck(minihop.Job):\n    def mapper(self, key, line):\n"
        f"        open({str(tmp_path / 'stuck')!r}, 'w'); time.sleep(600)"
    )
    with Daemons(heartbeat=0.1) as daemons:
        daemons.start_jobtracker()
        daemons.start_tracker("a")
        words = [MINIHOP, "run", "job.py", "job.py", "-o", "out", "--connect", daemons.file]
        env = os.environ | {"TMPDIR": str(tmp_path / "temp")}
        daemons.started.append(psutil.Popen(words, cwd=tmp_path, env=env, stderr=subprocess.PIPE, text=True))
        until((tmp_path / "stuck").exists)
        yield daemons, daemons.started[-1]
    assert sorted(os.listdir(tmp_path)) == ["job.py", "stuck", "temp"]
    assert os.listdir(tmp_path / "temp") == []


def test_a_command_whose_jobtracker_stays_away_says_so_and_exits(stuck_command):
    daemons, client = stuck_command
    kill_tree(daemons.jobtracker)
    assert f"the jobtracker at {daemons.address()} does not answer" in client.communicate()[1]
    assert client.returncode == 1


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_job_whose_client_is_gone_is_cancelled(stuck_command, ending):
    daemons, client = stuck_command
    client.send_signal(ending)
    client.communicate()
    with daemons.connect() as engine:
        until(lambda: engine.jobs()[0]["state"] == "cancelled" and not engine.status()["trackers"][0]["busy"])


def test_holding_the_gil_gets_neither_a_worker_nor_the_client_taken_for_dead():
    class Holds(WordCount):
        def setup(self):
            if self.context.position == 0:
                ctypes.PyDLL(None).sleep(2)

    with Daemons(heartbeat=0.1) as daemons:
        daemons.start_jobtracker()
        daemons.start_tracker("a")
        with daemons.connect() as engine:
            run = engine.submit(Holds(), LINES, speculate=False, max_attempts=1)
            until(lambda: kinds(run, "launched"))
            ctypes.PyDLL(None).sleep(3)
            assert dict(run.result()) == COUNTS


def test_a_missing_import_names_its_host_and_the_host_is_set_aside(daemons, tmp_path):
    class Imports(WordCount):
        def setup(self):
            __import__("only_on_c")

    (tmp_path / "only_on_c.py").touch()
    with daemons.connect() as engine:
        with pytest.raises(minihop.JobFailed, match=r"(?s)last on [ab]-\w+:.*No module named 'only_on_c'"):
            engine.run(Imports(), LINES)
        daemons.start_tracker("c", env={"PYTHONPATH": str(tmp_path)})
        assert dict(engine.run(Imports(), minihop.items(LINES, splits=40))) == COUNTS
        aside = [tracker["host"] for tracker in engine.status()["trackers"] if tracker["set_aside"]]
        assert aside == ["a", "b"]
    with daemons.connect() as other:
        run = other.submit(WordCount(), LINES)
        run.wait()
        assert len({event.details["tracker"] for event in kinds(run, "launched")}) == 3


def test_a_lost_owner_fails_the_job_by_name(daemons, tmp_path):
    (path := tmp_path / "in.txt").write_text("\n".join(LINES))
    with daemons.connect() as engine:
        run = engine.submit(Waits(tmp_path, "map"), minihop.text(f"a:{path}"))
        until((tmp_path / "in-a").exists)
        kill_tree(daemons.trackers["a"])
        with pytest.raises(minihop.JobFailed, match=r"a-\w+ was lost, and part of the input"):
            run.result()
        with pytest.raises(minihop.InputError, match="a was lost, and its files would be left out"):
            engine.submit(WordCount(), minihop.text(f"*:{path}"))
    assert not (tmp_path / "in-b").exists()


def test_a_host_that_left_is_not_left_out_of_a_star_unnoticed_even_after_a_restart(daemons, tmp_path):
    (path := tmp_path / "in.txt").write_text("word")
    daemons.trackers["b"].terminate()
    daemons.trackers["b"].wait()
    kill_tree(daemons.jobtracker)
    daemons.start_jobtracker()
    with daemons.connect() as engine:
        until(lambda: engine.status()["trackers"])
        with pytest.raises(minihop.InputError, match="minihop status --forget b"):
            engine.submit(WordCount(), minihop.text(f"*:{path}"))
        assert as_json(daemons, "status", "--forget", "b")["lost"] == []
        assert dict(engine.run(WordCount(), minihop.text(f"*:{path}"))) == {"word": 1}


def test_a_restart_listens_where_it_did_and_a_copied_file_is_not_taken_over(tmp_path):
    with Daemons() as daemons:
        kill_tree(daemons.start_jobtracker("--bind", "127.0.0.2"))
        before = daemons.file.read_text()
        daemons.start_jobtracker()
        assert daemons.file.read_text() == before and "127.0.0.2" in before
    (tmp_path / "connection.json").write_text(before)
    assert "another jobtracker's" in command("jobtracker", cwd=tmp_path, status=1).stderr


def test_counters_may_pass_64_bits(lasting):
    class Sums(minihop.Job):
        def mapper(self, index, number):
            self.context.count("sum", number)

    with lasting.connect() as engine:
        assert engine.run(Sums(), [2**63 - 1] * 3).counters == {"sum": 3 * (2**63 - 1)}
        assert engine.jobs()[-1]["counters"] == {"sum": 3 * (2**63 - 1)}
        with pytest.raises(minihop.JobFailed, match="past 256 bits"):
            engine.run(Sums(), [10**100])


def test_a_stopped_client_does_not_keep_others_waiting(stuck_command):
    daemons, client = stuck_command
    client.suspend()
    with daemons.connect() as engine:
        assert dict(engine.run(WordCount(), LINES)) == COUNTS
        client.resume()
        until(lambda: engine.jobs()[0]["running"])
    client.send_signal(signal.SIGINT)
    client.communicate()


def test_a_tasktracker_whose_scratch_is_removed_says_so_and_exits(daemons):
    tracker = daemons.trackers["a"]
    shutil.rmtree(next((daemons.folder / "a").glob("minihop-*")))
    signal_all(until(lambda: workers_of(tracker)), signal.SIGKILL)
    with daemons.connect() as engine:
        until(lambda: dict(engine.run(WordCount(), LINES)) == COUNTS and tracker.poll())
    assert "--scratch" in daemons.log("a")


def test_a_frozen_worker_is_replaced(daemons, tmp_path):
    with daemons.connect() as engine:
        run = held_in(engine, tmp_path, "reduce", speculate=False)
        signal_all(workers_of(daemons.trackers["a"]), signal.SIGSTOP)
        (tmp_path / "go").touch()
        assert dict(run.result()) == COUNTS
        assert "frozen" in kinds(run, "failed")[0].details["error"]


def test_a_straggler_is_overtaken(daemons, tmp_path):
    class Straggles(WordCount):
        def setup(self):
            if self.context.partition == 1 and first_time(tmp_path / "slow"):
                time.sleep(600)

    with daemons.connect() as engine:
        run = engine.submit(Straggles(), LINES, reducers=4)
        assert dict(run.result()) == COUNTS
        assert "reduce-1.0" in [event.attempt for event in kinds(run, "stopped")]


def test_a_stuck_task_times_out_and_a_slow_one_does_not(local):
    class Slow(Copy):
        def reducer(self, key, values):
            time.sleep(values[0])  # It yields nothing, so all of its keys are one step.

    assert list(local.run(Slow(), [0.1] * 40, reducers=1, timeout=2.5, max_attempts=1)) == []
    with pytest.raises(minihop.JobFailed, match=r"no progress for 1 s.*--timeout"):
        local.run(Slow(), [600], reducers=1, timeout=1, max_attempts=1)


@pytest.mark.parametrize("words", [["status"], ["tasktracker"]])
@pytest.mark.parametrize("other", ["minihop 9.9 on Python 3.11", "minihop 0.1.0 on Python 3.99"])
def test_another_version_is_refused_at_once_naming_both(lasting, words, other):
    from minihop.version import BUILD

    code = f"import minihop.version as v; v.BUILD = {other!r}; from minihop.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, *words, "--connect", lasting.file], capture_output=True, text=True
    )
    assert done.returncode == 1 and other in done.stderr and BUILD in done.stderr
