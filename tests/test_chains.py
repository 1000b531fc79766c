"""Chained jobs, and a run's output as the input of the next."""

import gc
import random
from collections import Counter

import pytest
from commands import EXAMPLES
from commands import minihop as command
from daemons import Daemons, kill_tree
from effort import cases
from hypothesis import given, settings
from hypothesis import strategies as st
from jobs import Copy, WordCount, reference

import minihop
from minihop.protocol.machine import JOBTRACKER
from minihop.runtime.simulation import Simulation


class Mix(minihop.Job):
    """Pairs of a number and a tuple of records' indexes, so that the end shows which records it covers."""

    def __init__(self, modulus, copies):
        self.modulus, self.copies = modulus, copies

    def mapper(self, key, indexes):
        for copy in range(self.copies):
            yield (key * 7 + copy) % self.modulus, indexes


class Merge(Mix):
    def reducer(self, key, tuples):
        yield key, tuple(sorted(index for indexes in tuples for index in indexes))


class MergeEarly(Merge):
    combiner = Merge.reducer


class InBatches(minihop.Job):
    def batch_mapper(self, pairs):
        yield from ((key + 1, indexes) for key, indexes in pairs)

    def plainly(self, key, indexes):
        yield key + 1, indexes


def one_after_another(jobs, pairs):
    for job in jobs:
        if hasattr(job, "reducer"):
            pairs = reference(job, pairs)
        else:
            pairs = [
                pair for given in pairs for pair in (getattr(job, "mapper", None) or job.plainly)(*given)
            ]
    return sorted(pairs)


mixes = st.builds(
    lambda kind, *rest: kind(*rest),
    st.sampled_from([Mix, Merge, MergeEarly]),
    st.integers(1, 9),
    st.integers(1, 2),
)


@settings(max_examples=cases(120))
@given(mixes, st.lists(mixes | st.just(InBatches()), max_size=3), st.integers(0, 40), st.integers(0, 10**6))
def test_a_chain_and_each_of_its_snapshots_are_exact_through_faults(first, others, count, seed):
    jobs, rng, world = [first, *others], random.Random(seed), Simulation(seed)
    for host in "abc":
        world.start_tracker(host)
    for _ in range(rng.randint(0, 3)):
        world.at(rng.uniform(0, 3), rng.choice([world.start_jobtracker, lambda: world.start_tracker("a")]))
    records = [(index, (index,)) for index in range(count)]
    with world.engine() as engine:
        source = minihop.items([indexes for _, indexes in records], splits=rng.randint(1, 8))
        run = engine.submit(minihop.chain(*jobs), source, snapshots=0.2, reducers=rng.randint(1, 4))
        for snapshot in run.snapshots():
            covered = sorted({index for _, indexes in snapshot for index in indexes})
            assert len(covered) == round(snapshot.progress * count)
            assert sorted(snapshot) == one_after_another(jobs, [records[index] for index in covered])


def test_snapshots_flow_through_a_chain_on_a_single_worker():
    jobs = [Merge(5, 1), Merge(3, 1), Merge(1, 1)]
    with minihop.inline(1) as engine:
        run = engine.submit(minihop.chain(*jobs), [(index,) for index in range(2000)], snapshots=0.1)
        sizes = [len(dict(snapshot)[0]) for snapshot in run.snapshots()]
    assert len(sizes) >= 5 and sizes == sorted(sizes) and sizes[-1] == 2000


def test_each_job_of_a_chain_has_its_own_hooks_partitions_and_counters(engine, tmp_path):
    class Numbers(minihop.Job):
        def setup(self):
            self.seen = 0

        def mapper(self, word, count):
            self.context.count("words")
            self.seen += count

        def teardown(self):
            yield "total", self.seen

        def reducer(self, key, counts):
            yield key, (self.context.partition, counts)

    chain = minihop.chain(WordCount(), minihop.chain(Copy(), Numbers()))
    result = engine.run(chain, ["a b a", "c"], reducers=[3, 1], output=tmp_path / "out")
    ((_, (partition, counts)),) = result
    assert (partition, len(counts), sum(counts), result.counters) == (0, 3, 4, {"words": 3})
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["_SUCCESS", "part-00000"]
    with pytest.raises(ValueError, match="3 numbers, for 2 jobs"):
        engine.submit(chain, ["a"], reducers=[1, 2, 3])


def test_an_error_in_a_later_job_names_it_and_the_pair(inline):
    class Divides(minihop.Job):
        def mapper(self, word, count):
            yield word, 1 / (count - 2)

    with pytest.raises(
        minihop.JobFailed, match=r"(?s)ZeroDivision.*\('a', 2\), which the job before Divides"
    ):
        inline.run(minihop.chain(WordCount(), Divides()), ["a b a"])


def test_the_top_words_example(tmp_path):
    words = random.Random(0).choices("abcdefghij", range(1, 11), k=50_000)
    (path := tmp_path / "in.txt").write_text("\n".join(words))
    expected = [f"{word}\t{count}" for word, count in Counter(words).most_common(3)]
    for target in ("top_words.py", "top_words.py:Count,Top"):
        done = command("run", EXAMPLES / target, path, "--set", "k=3", "--snapshots", 0.25)
        assert done.stdout.splitlines() == expected


# ---- A run's output


class Step(minihop.Job):
    """Each node passes its sum on to two others."""

    def mapper(self, node, total):
        yield (node * 2) % 50, total
        yield (node * 3 + 1) % 50, total + 1

    def reducer(self, node, totals):
        yield node, sum(totals)


def test_thirty_rounds_end_exact_despite_a_killed_tasktracker():
    expected = list(enumerate(range(50)))
    with Daemons() as daemons:
        daemons.start_jobtracker()
        for name in "abc":
            daemons.start_tracker(name)
        with daemons.connect() as engine:
            source = list(range(50))
            for round in range(30):
                source, expected = (
                    engine.submit(Step(), source, reducers=6).output(),
                    reference(Step(), expected),
                )
                if round == 14:
                    kill_tree(daemons.trackers["b"])
            assert dict(engine.run(Copy(), source)) == dict(expected)


def test_an_output_passes_no_client_outlives_the_jobtracker_and_is_freed_when_dropped():
    world = Simulation(0)
    for host in "abc":
        world.start_tracker(host)

    def holders():
        return [host for host in "abc" if world.listening[host].machine.store.kept]

    with world.engine() as engine:
        world.client._fetch = None  # It would fail if it were called.
        output = engine.submit(Step(), list(range(50)), reducers=3).output()
        del world.client._fetch
        world.kill(JOBTRACKER)
        world.at(20, world.start_jobtracker)
        world.wait(lambda: False, 200)
        assert holders() == list("abc")
        assert dict(engine.run(Copy(), output)) == dict(reference(Step(), enumerate(range(50))))
        del output
        gc.collect()
        assert world.wait(lambda: not holders(), 5)


def test_the_outputs_of_a_client_that_is_gone_are_freed():
    world = Simulation(0)
    world.start_tracker("a")
    with world.engine() as engine:
        output, store = engine.submit(Step(), [1]).output(), world.listening["a"].machine.store
        world.kill(world.client.name)
        assert output.name in store.kept and world.wait(lambda: not store.kept, 100)


def test_an_output_joins_other_inputs_and_is_there_after_its_result_was_fetched(engine):
    run, fetched = (engine.submit(WordCount(), ["a b a"]) for _ in range(2))
    fetched.result()
    source = {"kept": engine.cache(run.output()), "fetched": fetched.output()}
    assert sorted(engine.run(Copy(), source)) == [("a", 2), ("a", 2), ("b", 1), ("b", 1)]
    assert dict(run.result()) == {"a": 2, "b": 1}
    with minihop.inline() as other, pytest.raises(ValueError, match="same engine"):
        other.submit(Copy(), run.output())
