"""The testing kit: it finds each classic mistake, passes what is right, and replays a seed."""

import random
import subprocess
import sys
import traceback
from collections import Counter

import numpy as np
import pytest
from clouds import clouds
from jobs import Copy, WordCount

import minihop
from minihop import testing
from minihop.algorithms import KMeans
from minihop.algorithms.common.assignment import Assign, Centers, Describe
from minihop.algorithms.common.sampling import Sample
from minihop.algorithms.common.space import Space
from minihop.algorithms.facility.candidates import Initial, Propose
from minihop.algorithms.facility.stages import Pairs, Stage1, Stage2
from minihop.algorithms.kmeans.lloyd import Farthest, LloydStep
from minihop.algorithms.stream.leaves import Leaves
from minihop.algorithms.stream.scheme import Scheme
from minihop.algorithms.text.corpus import CountTerms, KeepCommonest, Tokenize, Weigh
from minihop.algorithms.text.cosine import CosineStep, shared
from minihop.algorithms.text.dictionary import Dictionary
from minihop.testing.outside import restorer

READ = []
NUMBERS = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3, 8, 4]
LINES = [f"w{number % 7} w{number % 3}" for number in range(40)]


class Mean(minihop.Job):
    def mapper(self, index, number):
        yield number % 2, number

    def reducer(self, key, numbers):
        yield key, sum(numbers) / len(numbers)


class MeanOfMeans(Mean):
    combiner = Mean.reducer


class CountsItsValues(Mean):
    def combiner(self, key, ones):
        yield key, len(ones)

    def mapper(self, index, number):
        yield number % 2, 1

    def reducer(self, key, counts):
        yield key, sum(counts)


class NeedsItsCombiner(Mean):
    def combiner(self, key, numbers):
        yield key, [sum(numbers)]

    def reducer(self, key, lists):
        yield key, sum(it[0] for it in lists)


class KeepsTheFirst(Mean):
    def reducer(self, key, numbers):
        yield key, numbers[0]

    combiner = reducer


class SkipsAHeader(Mean):
    is_first = True

    def mapper(self, index, number):
        if not self.is_first:
            yield 0, number
        self.is_first = False


class NumbersItsKeys(Mean):
    rank = 0

    def mapper(self, index, number):
        yield number, 1

    def reducer(self, key, ones):
        self.rank += 1
        yield key, self.rank


class AveragesABatch(minihop.Job):
    def batch_mapper(self, numbers):
        yield 0, sum(numbers) / len(numbers)

    reducer = Mean.reducer


class SeenInItsClass(Copy):
    seen = set()  # noqa: RUF012

    def mapper(self, index, number):
        if number not in self.seen:
            self.seen.add(number)
            yield number, None


class FillsAGlobal(Mean):
    def mapper(self, index, number):
        READ.append(number)
        yield 0, number

    def reducer(self, key, numbers):
        yield key, len(READ)


class FillsAGlobalWithin(Mean):
    def mapper(self, index, number):
        return ((0, READ.append(it) or len(READ)) for it in [number])


class Unseeded(Mean):
    def mapper(self, index, number):
        yield 0, number + random.random()


class ReusesAList(Copy):
    def setup(self):
        self.held = [0]

    def mapper(self, index, number):
        self.held[0] = number
        yield index, self.held


@pytest.mark.parametrize(
    ("job", "kind", "fewest"),
    [
        (MeanOfMeans(), "combiner", 3),
        (CountsItsValues(), "combiner", 3),
        (NeedsItsCombiner(), "combiner", 2),
        (KeepsTheFirst(), "combiner", 2),
        (SkipsAHeader(), "state", 2),
        (NumbersItsKeys(), "state", 2),
        (AveragesABatch(), "splits", 3),
        (SeenInItsClass(), "state", 2),
        (FillsAGlobal(), "state", 1),
        (FillsAGlobalWithin(), "state", 2),
        (Unseeded(), "randomness", 1),
        (ReusesAList(), "mutation", 2),
    ],
    ids=lambda it: type(it).__name__,
)
def test_each_mistake_is_named_with_a_smallest_input(job, kind, fewest):
    with pytest.raises(testing.JobMistakes) as raised:
        testing.check_job(job, NUMBERS)
    (mistake,) = raised.value.mistakes
    assert (mistake.kind, len(mistake.records)) == (kind, fewest)
    assert Counter(mistake.records) <= Counter(NUMBERS)


def test_a_small_error_in_large_numbers_is_a_mistake_and_rounding_is_none():
    class Variance(minihop.Job):
        def mapper(self, index, number):
            yield 0, (1, number, number**2)

        def combiner(self, key, sums):
            yield key, tuple(map(sum, zip(*sums, strict=True)))

        def reducer(self, key, sums):
            ((_, (count, total, squares)),) = self.combiner(key, sums)
            yield key, squares / count - (total / count) ** 2

    assert testing.check_job(Variance(), [10000.4, 10000.7, 10000.9, 10000.1]) is None
    with pytest.raises(testing.JobMistakes, match="combiner"):
        testing.check_job(MeanOfMeans(), [1_700_000_000 + it for it in (2, 4, 12)])


def test_right_jobs_pass_and_so_does_one_that_declares_its_dependence():
    class Seeded(Mean):
        def mapper(self, index, number):
            yield 0, number + self.context.rng.random()

    class AddsUpFirst(Mean):
        total = 0.0

        def mapper(self, index, number):
            self.total += number / 7

        def teardown(self):
            yield 0, self.total

        def reducer(self, key, totals):
            yield key, sum(totals)

    (declared := AveragesABatch()).depends_on_splits = True
    for job in Mean(), Seeded(), AddsUpFirst(), declared:
        assert testing.check_job(job, NUMBERS) is None
    assert testing.check_job(NumbersItsKeys(), NUMBERS, reducers=1) is None
    assert testing.check_job(minihop.chain(WordCount(), Copy()), testing.lines(LINES)) is None


def test_the_built_in_algorithms_pass(inline):
    points, _ = clouds(60)
    space, some = Space(), points[:4]
    centers, every_pair = Centers(some, space), Pairs(np.tile(np.arange(2), 4), np.arange(0, 9, 2))
    jobs = [LloydStep(centers), Farthest(3, centers), Assign(centers, True), Describe(centers), Sample(5, 0)]
    jobs += [Stage1(space, None, some, points[4:6], every_pair), Stage2(space, None, some)]
    jobs += [
        Initial(space, 1, 50),
        Propose(space, 1, some, some, 5),
        Leaves(Scheme(2, space, 0, 16, 4), {0: 0}, range(4)),
    ]
    for job in jobs:
        assert testing.check_job(job, minihop.points(points, weights=np.arange(1, 61))) is None
    testing.check_job(Tokenize([]), LINES)
    counts = testing.pairs(inline.run(Tokenize([]), LINES))
    testing.check_job(terms := minihop.chain(CountTerms(3, 1, 99), KeepCommonest(5)), counts)
    testing.check_job(weigh := Weigh(inline.share(Dictionary(testing.run(terms, counts)[0][1], 40))), counts)
    testing.check_job(
        minihop.chain(weigh, CosineStep(shared(inline, np.eye(2, 5, dtype=np.float32)))), counts
    )


def test_putting_back_a_jobs_state_leaves_its_annotated_class_alone():
    class Annotated(Mean):
        limit: int = 3
        note: object = object()

    note = Annotated.note
    restorer([Annotated()])()
    assert vars(Annotated)["note"] is note


def test_the_jobs_own_exception_comes_out_with_its_frame():
    class Divides(Mean):
        def reducer(self, key, numbers):
            yield key, 1 / key

    for run in testing.run, testing.check_job:
        with pytest.raises(ZeroDivisionError) as raised:
            run(Divides(), NUMBERS)
        assert traceback.extract_tb(raised.tb)[-1].line == "yield key, 1 / key"
        assert raised.value.__notes__ == ["while reducing the key 0"]
    assert dict(testing.run(Mean(), [2, 4, 1])) == {0: 3, 1: 1}


def test_a_users_own_suite_has_the_fixtures_and_a_debugger(tmp_path):
    (tmp_path / "test_mine.py").write_text(
        "import minihop\n"
        "class Job(minihop.Job):\n"
        "    def mapper(self, key, value):\n"
        "        if value == 'stop':\n"
        "            breakpoint()\n"
        "        yield key, value\n"
        "def test_world(minihop_world):\n"
        "    assert dict(minihop_world.run(Job(), range(30))) == dict(enumerate(range(30)))\n"
        "def test_engine(minihop_engine):\n"
        "    assert list(minihop_engine.run(Job(), [5])) == [(0, 5)]\n"
        "def test_debugger():\n"
        "    assert minihop.testing.run(Job(), ['stop']) == [(0, 'stop')]\n"
    )
    done = subprocess.run(
        [sys.executable, "-m", "pytest"],
        cwd=tmp_path,
        input="p value * 2\nc\n",
        capture_output=True,
        text=True,
    )
    assert "'stopstop'" in done.stdout
    assert "7 passed" in done.stdout


def test_a_seed_replays_its_story_and_the_result_is_exact():
    def story(seed):
        with testing.simulate(seed=seed, faults=5) as world:
            assert dict(world.run(WordCount(), LINES)) == Counter(" ".join(LINES).split())
            return world.story, world.events

    stories = [story(seed) for seed in range(30)]
    assert story(3) == stories[3] != stories[4]
    assert {"lost", "failed", "recovered"} <= {event.kind for _, events in stories for event in events}


def test_scripted_faults_strike_when_they_are_told_to():
    with pytest.raises(ZeroDivisionError) as raised, testing.simulate(2, seed=5) as world:
        world.kill_task("map-0", after=0.1)
        world.kill_tracker("host1", at=0.5, back_after=20)
        assert len(dict(world.run(WordCount(), LINES))) == 7
        events = {event.kind: event for event in world.events}
        assert events["failed"].attempt == "map-0.0"
        assert 6 < events["lost"].time < 9
        raise ZeroDivisionError
    assert "seed was 5" in raised.value.__notes__[0] and "0.50 s: kill host1" in raised.value.__notes__[0]


def test_an_algorithm_gives_the_same_centres_in_a_simulation(minihop_world):
    points, _ = clouds(500)
    model = KMeans(5, init=points[:5], max_iter=3)
    assert (
        model.fit(points).cluster_centers_
        == model.set_params(engine=minihop_world.engine).fit(points).cluster_centers_
    ).all()
