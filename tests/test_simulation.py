"""The real machines under seeded faults. `python -m bench.simulate` plays many more seeds."""

from collections import Counter

import pytest
from effort import cases
from jobs import WordCount
from simulated import play

import minihop
from minihop.jobtracker.ledger import Ledger
from minihop.protocol.machine import JOBTRACKER
from minihop.protocol.session import Session
from minihop.runtime.simulation import CLIENT, Simulation

LINES = [f"w{number % 7} all" for number in range(240)]
COUNTS = Counter(" ".join(LINES).split())


@pytest.mark.parametrize("first", range(0, 100 * cases(6), 100))
def test_every_story_ends_with_the_exact_answer(first):
    events = sum(map(play, range(first, first + 100)), Counter())
    assert {"lost", "adopted", "set aside", "stopped", "failed", "snapshot"} <= set(events)


def test_a_seed_tells_the_same_story_every_time():
    assert [play(seed) for seed in range(20)] == [play(seed) for seed in range(20)]


def keep_reduces_of_lost_maps(self, tracker, revoke=Ledger.revoke):
    last_round = self.last_round
    revoke(self, tracker)
    self.last_round = last_round


def forget_parts_at_once(self, message, send=Session.send):
    packets = send(self, message)
    self.unconfirmed.clear()
    return packets


@pytest.mark.parametrize(
    "fault", [(Ledger, "revoke", keep_reduces_of_lost_maps), (Session, "send", forget_parts_at_once)]
)
def test_the_stories_catch_a_broken_engine(monkeypatch, fault):
    monkeypatch.setattr(*fault)
    with pytest.raises((AssertionError, TimeoutError)):
        for seed in range(600):
            play(seed)


@pytest.fixture
def world():
    world = Simulation(seed=0, step=0.1)
    for host in "abc":
        world.start_tracker(host)
    with world.engine(shared=True) as world.handle:
        world.wait(lambda: False, 1)
        yield world


def submit(world, **options):
    return world.handle.submit(WordCount(), minihop.items(LINES, splits=12), reducers=3, **options)


def events(run, kind):
    return [event for event in run.events if event.kind == kind]


def until(world, condition):
    assert world.wait(condition, 1000)


def test_a_lost_machine_does_not_use_up_a_tasks_attempts(world):
    run = submit(world, max_attempts=1)
    for turn in range(1, 6):
        world.at(world.now + turn, lambda: world.start_tracker("a"))
    assert dict(run.result()) == COUNTS
    assert len(events(run, "lost")) >= 3


def test_after_a_restart_of_the_jobtracker_finished_maps_do_not_run_again(world):
    run = submit(world)
    until(world, lambda: len(events(run, "committed")) >= 6)
    finished = {event.attempt.partition(".")[0] for event in events(run, "committed")}
    world.start_jobtracker()
    assert dict(run.result()) == COUNTS
    again = {event.attempt.partition(".")[0] for event in events(run, "launched") if "r1" in event.attempt}
    assert again and not again & finished


def test_a_tasktracker_that_joins_in_mid_job_gets_work(world):
    run = submit(world)
    until(world, lambda: events(run, "committed"))
    world.start_tracker("late")
    assert dict(run.result()) == COUNTS
    assert any(event.details["tracker"].startswith("late") for event in events(run, "launched"))


@pytest.mark.parametrize("speculate", [True, False])
def test_a_straggler_gets_a_second_attempt_on_another_host(world, speculate):
    world.processes[world.workers()[0]].step = 10
    run, began = submit(world, speculate=speculate), world.now
    assert dict(run.result()) == COUNTS
    assert bool(events(run, "stopped")) == speculate
    assert (world.now - began < 40) == speculate


def test_two_users_get_equal_shares_however_many_jobs_each_has(world, monkeypatch):
    world.start_tracker("d", workers=5)
    runs = {}
    for user, jobs in [("many", 4), ("one", 1)]:
        monkeypatch.setattr("minihop.client.engine._user", lambda user=user: user)
        runs[user] = [
            world.handle.submit(WordCount(), minihop.items(LINES * 4, splits=96)) for _ in range(jobs)
        ]
    until(world, lambda: runs["one"][0].progress > 0.3)
    held = Counter()
    for job in world.handle.jobs():
        held[job["user"]] += job["running"]
    assert abs(held["many"] - held["one"]) <= 2 <= held["one"] - 1


@pytest.mark.parametrize("step", [5, 0.1], ids=["while it runs", "with its result unfetched"])
def test_a_job_whose_client_is_gone_is_cancelled(world, step):
    for worker in world.workers():
        world.processes[worker].step = step
    run = submit(world)
    until(world, lambda: events(run, "launched"))
    world.kill(CLIENT)
    until(world, lambda: not world.listening[JOBTRACKER].machine.jobs)
    (summary,) = world.journal.summaries()
    assert (summary["state"], summary["error"]) == ("cancelled", "its client is gone")


def test_a_client_whose_jobtracker_stays_away_says_so_within_a_minute(world):
    run, began = submit(world), world.now
    world.at(world.now + 1, lambda: world.kill(JOBTRACKER))
    with pytest.raises(minihop.JobFailed, match="the jobtracker does not answer"):
        run.result()
    assert 30 < world.now - began < 60


def test_a_job_with_no_tasktracker_waits_and_then_says_so(world):
    for host in "abc":
        world.kill(host)
    run = submit(world)
    with pytest.raises(minihop.JobFailed, match="no tasktracker"):
        run.result()
    assert events(run, "waiting")


def test_a_host_that_its_peers_cannot_reach_is_set_aside_for_the_clients_next_jobs_too(world):
    for other in "ab":
        world.cut({"c", other}, 1e9)
    runs = [submit(world)]
    assert dict(runs[0].result()) == COUNTS
    assert "--advertise" in events(runs[0], "set aside")[0].details["why"]
    runs.append(submit(world))
    assert dict(runs[1].result()) == COUNTS
    assert not events(runs[1], "set aside")
    assert any(tracker["set_aside"] for tracker in world.handle.status()["trackers"])


def test_a_passing_break_between_the_client_and_every_host_does_not_fail_the_job(world):
    for host in "abc":
        world.cut({CLIENT, host}, 70)
    assert dict(submit(world).result()) == COUNTS
