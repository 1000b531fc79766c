"""Snapshots of a sampled input, and the estimates made of them."""

import gzip
import json
import statistics

import numpy as np
import pytest
from commands import EXAMPLES
from commands import minihop as command
from effort import cases
from jobs import WordCount

import minihop
from minihop.runtime.simulation import Simulation

RNG = np.random.default_rng(0)
SORTED = np.sort(RNG.uniform(0, 100, 40_000))
SKEWED = RNG.lognormal(0, 1.5, 40_000)


class Sum(minihop.Job):
    def batch_mapper(self, points):
        yield None, (float(points.sum()), len(points))

    def reducer(self, key, parts):
        yield "answer", sum(total for total, _ in parts)


class Mean(Sum):
    def reducer(self, key, parts):
        yield "answer", sum(total for total, _ in parts) / sum(count for _, count in parts)


class Median(minihop.Job):
    def mapper(self, key, number):
        yield "answer", float(number)

    def reducer(self, key, numbers):
        yield key, statistics.median(numbers)


def holds(result, truth):
    low, high = result.intervals["answer"]
    assert low <= dict(result)["answer"] <= high
    return low <= truth <= high


@pytest.mark.parametrize(
    ("job", "kind", "values", "truth", "error"),
    [
        (Mean(), "mean", SORTED, SORTED.mean(), 0.02),
        (Sum(), "total", SKEWED, SKEWED.sum(), 0.06),
    ],
    ids=["sorted", "skewed"],
)
def test_nine_intervals_in_ten_hold_the_truth_at_the_stopping_point_too(job, kind, values, truth, error):
    first, last = [], []
    with minihop.inline(1) as engine:
        for seed in range(cases(200)):
            options = {
                "estimate": kind,
                "stop_at_error": error,
                "seed": seed,
                "snapshots": 0.05,
                "reducers": 1,
            }
            *early, result = engine.submit(job, values[:, None], **options).snapshots()
            first.append(holds(next(it for it in [*early, result] if it.intervals), truth))
            assert result.estimated and result.progress < 1
            last.append(holds(result, truth))
    assert np.mean(first) >= 0.9 and np.mean(last) >= 0.9


@pytest.mark.parametrize("count", [20_480, 20_800, 21_200])
def test_a_mean_of_sorted_input_stops_as_early_when_its_pieces_do_not_go_round_evenly(count):
    class MeanOfItems(Mean):
        def batch_mapper(self, numbers):
            yield None, (sum(numbers), len(numbers))

    with minihop.inline(1) as engine:
        result = engine.run(MeanOfItems(), range(count), estimate="mean", stop_at_error="0.5%", seed=1)
    assert result.progress < 0.15 and holds(result, (count - 1) / 2)


def test_any_reducer_gets_an_interval_and_the_result_is_still_exact(engine):
    *early, result = engine.submit(Median(), SORTED.tolist(), estimate="mean", snapshots=0.2).snapshots()
    assert early and all(abs(dict(snapshot)["answer"] - 50) < 3 for snapshot in early if snapshot.intervals)
    assert (dict(result), result.estimated, result.intervals) == ({"answer": np.median(SORTED)}, False, {})


def test_a_slow_round_holds_estimates_back_so_that_quick_ones_do_not_bias_them():
    world = Simulation(0)
    world.start_tracker("a", workers=3)
    with world.engine() as engine:
        world.wait(lambda: False, 1)
        world.processes[world.workers()[0]].step = 1
        run = engine.submit(Mean(), SORTED[:, None], estimate="mean", snapshots=0.02, speculate=False)
        run.wait()
    cuts = [event.details["cut"] for event in run.events if event.kind == "snapshot"]
    assert cuts and all(list(cut) == [f"map-{number}.0" for number in range(len(cut))] for cut in cuts)


def test_snapshots_of_a_sorted_file_are_unbiased_and_values_keep_their_order(engine, tmp_path):
    class Lists(Median):
        def reducer(self, key, numbers):
            yield key, list(numbers)

    (path := tmp_path / "sorted.txt").write_text("".join(f"{number}\n" for number in range(100_000, 200_000)))
    *early, result = engine.submit(Lists(), minihop.text(path), snapshots=0.2).snapshots()
    assert early and dict(result) == {"answer": list(range(100_000, 200_000))}
    for numbers in (dict(snapshot)["answer"] for snapshot in early):
        assert numbers == sorted(numbers) and abs(statistics.fmean(numbers) - 150_000) < 3000


def test_snapshots_do_not_change_what_a_jobs_rng_draws(inline):
    class Draws(Median):
        def mapper(self, key, number):
            yield "answer", self.context.rng.random()

    assert list(inline.run(Draws(), range(5000), snapshots=0.2)) == list(inline.run(Draws(), range(5000)))


def test_a_rare_key_gets_no_interval_and_keeps_the_job_from_stopping(inline):
    lines = ["common"] * 5000 + [f"rare{number}" for number in range(500)]
    *early, result = inline.submit(
        WordCount(), lines, estimate="total", stop_at_error="20%", snapshots=0.3
    ).snapshots()
    assert list(early[0].intervals) == ["common"] and len(dict(early[0])) > 1
    assert not result.estimated and dict(result)["common"] == 5000


@pytest.fixture
def numbers(tmp_path):
    np.savetxt(path := tmp_path / "numbers.txt", np.sort(RNG.uniform(0, 100, 400_000)), "%.4f")
    return path


def test_the_mean_example_stops_early_and_says_that_it_is_an_estimate(numbers, tmp_path):
    words = "run", EXAMPLES / "mean.py", numbers, "--stop-at-error", "1%"
    done = command(*words, "--snapshot-dir", tmp_path / "snapshots")
    found = json.loads(done.stdout.removeprefix("mean\t"))
    assert found["low"] < found["estimate"] < found["high"] and abs(found["estimate"] - 50) < 1
    assert "These are estimates" in done.stderr
    assert (tmp_path / "snapshots" / "snapshot-000000" / "_SUCCESS").exists()
    command(*words, "-o", tmp_path / "out")
    assert '"estimate"' in (tmp_path / "out" / "part-00000").read_text()


def test_no_interval_is_claimed_for_a_gzip_stream_or_a_pipe(numbers, tmp_path):
    (packed := tmp_path / "numbers.gz").write_bytes(gzip.compress(numbers.read_bytes(), 1))
    for given, text in [(packed, ""), ("-", numbers.read_text())]:
        done = command("run", EXAMPLES / "mean.py", given, "--stop-at-error", "1%", input=text)
        assert float(done.stdout.removeprefix("mean\t")) == pytest.approx(np.loadtxt(numbers).mean())
        assert "cannot be sampled" in done.stderr


def test_stopping_needs_to_know_what_the_values_are(inline):
    with pytest.raises(ValueError, match="total"):
        inline.submit(WordCount(), ["a"], stop_at_error=0.01)
    with pytest.raises(ValueError, match="1%"):
        inline.submit(WordCount(), ["a"], estimate="total", stop_at_error=5)
    with pytest.raises(minihop.JobError, match="one reducer"):
        inline.submit(minihop.chain(WordCount(), Median()), ["a"], estimate="total")


@pytest.mark.parametrize("extra", range(8))
def test_sampling_an_input_makes_no_more_splits_of_it(inline, tmp_path, extra):
    class Lengths(minihop.Job):
        def mapper(self, offset, line):
            yield None, len(line)

        def reducer(self, key, lengths):
            yield key, sum(lengths)

    (path := tmp_path / "lines.txt").write_text(("x" * 999 + "\n") * 300 + "x" * 37 * extra)
    (run := inline.submit(Lengths(), minihop.text(path), snapshots=0.25)).wait()
    assert run.events[0].details["splits"] == 8
