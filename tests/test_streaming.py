"""One pass over points: the summary, the schemes, and streams that are followed and resumed."""

import json
import pickle
import shutil
import signal
import subprocess
import tracemalloc
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import sklearn.cluster
from clouds import as_csv, clouds, distance, squared_distances, ssq
from commands import MINIHOP
from commands import minihop as command
from effort import cases
from hypothesis import given, settings
from hypothesis import strategies as st
from jobs import until
from reading import write

import minihop
from minihop.algorithms import FacilityLocation, KMeans

SCHEMES = [(KMeans, "coreset"), (KMeans, "appending")]
SCHEMES += [(FacilityLocation, it) for it in ("coreset", "medians", "sampled")]


@pytest.mark.parametrize(("kind", "scheme"), SCHEMES)
@settings(max_examples=cases(9))
@given(st.lists(st.integers(0, 900), max_size=6), st.sampled_from([None, 300]))
def test_neither_how_the_rows_come_nor_a_look_changes_the_answer(kind, scheme, cuts, half_life):
    points, _ = clouds(900)
    options = {"scheme": scheme, "chunk_size": 64, "half_life": half_life, "random_state": 3}
    whole, model = kind(3, **options).partial_fit(points), kind(3, **options)
    for start, stop in pairwise([0, *sorted(cuts), 900]):
        model = pickle.loads(pickle.dumps(model.partial_fit(points[start:stop])))
        assert stop < 3 or model.sizes_.sum() == stop
    assert (model.cluster_centers_.tobytes(), model.cost_) == (whole.cluster_centers_.tobytes(), whole.cost_)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_an_array_is_summarized_alike_with_jobs_and_without(inline, dtype):
    points = clouds(30_000, d=6)[0].astype(dtype)
    fits, streams = [], []
    for engine in (None, inline):
        fits.append(KMeans(4, summary_size=50, max_iter=1, random_state=0, engine=engine).fit(points))
        streams.append(model := KMeans(4, chunk_size=1000, random_state=0, engine=engine))
        for part in np.split(points, [10, 500, 25_250]):
            model.partial_fit(reused := part.copy())
            reused[:] = 0
    for direct, by_jobs in (fits, streams):
        assert direct.cluster_centers_.tobytes() == by_jobs.cluster_centers_.tobytes()


def test_an_array_of_bytes_is_not_made_floats_all_at_once():
    points = np.random.default_rng(0).integers(256, size=(1_000_000, 4), dtype=np.uint8)
    model = KMeans(2, chunk_size=5000, summary_size=20).partial_fit(points[:5000])
    tracemalloc.start()
    model.partial_fit(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.n_samples_seen_ == 1_005_000
    assert peak < 4 * points.nbytes


@pytest.mark.parametrize(("kind", "scheme"), SCHEMES)
def test_a_summary_keeps_the_weight_the_mean_and_the_variance(kind, scheme):
    (points, _), weights = clouds(3000), np.random.default_rng(0).integers(0, 4, 3000)
    model = kind(5, scheme=scheme, chunk_size=200, random_state=0).partial_fit(points, sample_weight=weights)
    summary, mean = model.summary_, np.average(points, axis=0, weights=weights)
    assert (summary.counts.sum(), summary.weights.sum(), len(summary) < 500) == (3000, weights.sum(), True)
    assert np.average(summary.means, axis=0, weights=summary.weights) == pytest.approx(mean)
    total = summary.scatter.sum(axis=0) + summary.weights @ (summary.means - mean) ** 2
    assert total == pytest.approx(weights @ (points - mean) ** 2)
    assert 1 - 1e-9 < model.ssq_ / ssq(points, model.cluster_centers_, weights) < 1.1
    if kind is FacilityLocation:
        assert not squared_distances(points, model.cluster_centers_).min(axis=0).any()
        assert 1 <= model.cost_ / distance(points, model.cluster_centers_, weights) < 1.12


@pytest.mark.parametrize("is_sorted", [False, True])
def test_one_pass_over_clouds_that_overlap_is_as_good_as_many(is_sorted):
    points, labels = clouds(60_000, k=10, d=4)
    points += np.random.default_rng(1).normal(0, 12, points.shape)
    points = points[np.argsort(labels)] if is_sorted else points
    best = sklearn.cluster.KMeans(10, n_init=3, random_state=0).fit(points).inertia_
    model = KMeans(10, chunk_size=4000, random_state=0).partial_fit(points)
    assert ssq(points, model.cluster_centers_) < 1.02 * best


def test_in_many_dimensions_no_cell_keeps_a_point_of_another_cloud():
    points, labels = clouds(20_000, k=40, d=32)
    points += np.random.default_rng(1).normal(0, 10, points.shape)
    model = KMeans(40, chunk_size=4000, random_state=0).partial_fit(points)
    assert sorted(model.sizes_) == sorted(np.bincount(labels))


def test_in_many_dimensions_one_pass_finds_clouds_that_are_as_wide_as_they_are_apart():
    rng = np.random.default_rng(0)
    means = rng.uniform(0, 100, (50, 32))
    points = means[rng.integers(50, size=200_000)] + rng.normal(0, 28, (200_000, 32))
    model = KMeans(50, random_state=0).partial_fit(points)
    assert -model.score(points) < 1.002 * sklearn.cluster.KMeans(50, init=means).fit(points).inertia_


def test_appending_is_k_means_on_each_chunk_with_the_centres_before():
    points = np.random.default_rng(0).random((1000, 2))
    centers, weights = points[:4], np.zeros(4)
    for chunk in np.split(points, [300, 600, 900]):
        weighed = np.vstack([centers, chunk]), np.append(weights, np.ones(len(chunk)))
        theirs = sklearn.cluster.KMeans(4, init=centers, tol=0).fit(weighed[0], sample_weight=weighed[1])
        centers, weights = theirs.cluster_centers_, np.bincount(theirs.labels_, weighed[1])
    model = KMeans(4, init=points[:4], tol=0, scheme="appending", chunk_size=300).partial_fit(points)
    assert model.cluster_centers_ == pytest.approx(centers)


@pytest.mark.parametrize(("levels", "held"), [(2, 64 * 4), (3, 16 * 4), (None, 4)])
def test_a_fixed_number_of_levels_leaves_the_top_one_to_grow(levels, held):
    model = FacilityLocation(2, scheme="medians", chunk_size=16, levels=levels, random_state=0)
    assert len(model.partial_fit(clouds(64 * 16)[0]).summary_) == held


def test_with_a_half_life_the_centres_follow_a_drift():
    points = np.random.default_rng(0).normal(size=(20_000, 1)) + np.linspace(0, 100, 20_000)[:, None]
    weights = 0.5 ** (np.arange(20_000)[::-1] / 500)
    model = KMeans(1, half_life=500, chunk_size=300).partial_fit(points)
    assert model.cluster_centers_.item() == pytest.approx(np.average(points[:, 0], weights=weights))
    assert model.cost_ == pytest.approx(ssq(points, model.cluster_centers_, weights))


def test_points_of_another_kind_are_refused_and_change_nothing(inline):
    model = KMeans(1, engine=inline).partial_fit(minihop.points(write("a,b\n1,2\n")))
    for other, said in (
        (np.ones((2, 3)), "3 dimensions"),
        (minihop.points(write("b,a\n1,2\n")), "in that order"),
    ):
        with pytest.raises(ValueError, match=said):
            model.partial_fit(other)
    with pytest.raises(minihop.JobFailed, match=r"row 1 .*NaN"):
        model.partial_fit(np.array([[1, 2], [np.nan, 2]]))
    assert model.cluster_centers_.tolist() == [[1, 2]]


def test_files_are_resumed_where_the_last_run_stopped_unless_they_changed(inline, tmp_path, monkeypatch):
    monkeypatch.setattr("minihop.client.portions.LARGEST_PIECE", 4000)
    points, _ = clouds(3000)
    source = minihop.points(path := write(as_csv(points)), split_size=5000)
    first, second, third = (KMeans(5, chunk_size=200, random_state=0, engine=inline) for _ in range(3))
    portions = first.follow(source, checkpoint=tmp_path)
    assert 0 < next(portions) < next(portions) < 1
    with pytest.raises(minihop.InputError, match="another process"):
        second.partial_fit(source, checkpoint=tmp_path)
    portions.close()
    rest = second.follow(source, checkpoint=tmp_path)
    assert next(rest) > first.n_samples_seen_ / 3000
    list(rest)
    assert (second.cluster_centers_ == third.partial_fit(points).cluster_centers_).all()
    with pytest.raises(minihop.InputError, match="was made with n_clusters=5"):
        KMeans(6, chunk_size=200, random_state=0, engine=inline).partial_fit(source, checkpoint=tmp_path)
    with pytest.raises(minihop.InputError, match="reached with no options"):
        second.partial_fit(minihop.points(path, split_size=5000, columns="3,2,1"), checkpoint=tmp_path)
    path.write_text(as_csv(points[::-1]))
    with pytest.raises(minihop.InputError, match="the input has changed"):
        second.partial_fit(source, checkpoint=tmp_path)


def test_a_checkpoint_takes_neither_another_array_nor_an_estimator_that_is_ahead(tmp_path):
    points, _ = clouds(100)
    model = KMeans(2).partial_fit(points, checkpoint=tmp_path)
    with pytest.raises(minihop.InputError, match="a position is in one input"):
        model.partial_fit(points + 1, checkpoint=tmp_path)
    with pytest.raises(minihop.InputError, match="has seen more"):
        model.partial_fit(points + 1).partial_fit(points, checkpoint=tmp_path)
    assert KMeans(2).partial_fit(points.copy(), checkpoint=tmp_path).n_samples_seen_ == 100


def test_a_stream_after_a_fit_keeps_its_scale():
    points = np.random.default_rng(0).normal(0, [0.1, 1], (1000, 2)) + np.tile([[0, 0], [10, 0]], (500, 1))
    model = KMeans(2, standardize=True, random_state=0).fit(points)
    assert model.space_.scale == pytest.approx(model.partial_fit(points[:1]).space_.scale, rel=0.01)


def test_a_checkpoint_of_format_1_is_resumed(inline, tmp_path):
    shutil.copytree(Path(__file__).parent / "stored" / "summary-1", tmp_path / "state")

    class More(minihop.Stream):
        is_text = True

        def read(self, position):
            return ([0], ["4,400"], 2) if position == 1 else None

    model = KMeans(2, chunk_size=4, random_state=0, engine=inline)
    model.partial_fit(minihop.points(More()), checkpoint=tmp_path / "state")
    assert model.cluster_centers_.tolist() == [[1, 100], [9, 900]]


@pytest.mark.parametrize("name", ["kmeans", "facility"])
def test_a_followed_file_counts_each_row_once_through_kills(name, tmp_path):
    points, _ = clouds(3000)
    (path := tmp_path / "points.csv").write_text("x,y,z\n")
    arguments = [name, path, "-k", 5, "--chunk-size", 256, "--workers", 1, "--json"]
    follow = [MINIHOP, *map(str, arguments), "--follow", "--every", "0", "--checkpoint", tmp_path / "state"]
    for start, stop, ending in (
        (0, 700, signal.SIGKILL),
        (700, 1900, signal.SIGKILL),
        (1900, 3000, signal.SIGINT),
    ):
        with subprocess.Popen(follow, stdout=subprocess.PIPE, text=True) as process:
            try:
                with open(path, "a") as file:
                    file.write(as_csv(points[start:stop]))
                until(lambda: sum(json.loads(process.stdout.readline())["sizes"]) == stop)  # noqa: B023
            finally:
                process.send_signal(ending)
            last = process.stdout.read()
    assert process.returncode == 130
    assert (
        last
        == command(*arguments).stdout
        == command(name, "-", *arguments[2:], input=path.read_text()).stdout
    )


# ---- The engine's part


class Collect(minihop.Job):
    def batch_mapper(self, points):
        yield None, (points, self.context.weights, self.context.moments)


def read_all(engine, source, **options):
    batches = (
        batch for portion in engine.portions(source) for _, batch in engine.run(Collect(), portion, **options)
    )
    return [row for points, _, _ in batches for row in points.tolist()]


def test_a_followed_folder_has_its_layout_decided_once_and_each_header_left_out(inline, tmp_path):
    (tmp_path / "a.csv").write_text("Readings\n\nx;y\n1,5;2\n3;4\n")
    (tmp_path / "b.csv").write_text("x;y\r\n5;6,25\r\n")
    source = minihop.points(minihop.follow(tmp_path, wait=False), columns="y,x")
    assert (read_all(inline, source), source.names) == ([[2, 1.5], [4, 3], [6.25, 5]], ["y", "x"])
    with pytest.raises(minihop.InputError, match="with no end"):
        inline.run(Collect(), source)
    (tmp_path / "c.csv").write_text("Y;X\n5;6\n")
    with pytest.raises(minihop.InputError, match="'x;y', and later 'Y;X'"):
        read_all(inline, source, skip_bad=5)


def test_a_bad_row_in_a_later_portion_is_named_by_its_line(inline, monkeypatch):
    monkeypatch.setattr("minihop.inputs.streams.follow.READ_BYTES", 100)
    monkeypatch.setattr("minihop.inputs.streams.endless._PORTION_BYTES", 100)
    path = write("x,y\n" + "1,2\n" * 200 + "1,oops\n")
    with pytest.raises(minihop.JobFailed, match=f"{path}, line 202: column y holds 'oops'"):
        read_all(inline, minihop.points(minihop.follow(path, wait=False)))


def test_the_thesiss_text_gives_weights_and_moments(inline):
    path = write("# summaries\r\n3 2 m1\r\n\r\n  5\t4 M2 m10 8 m52 32\r\n7 -1e1\r\n", ".txt")
    ((_, (points, weights, moments)),) = inline.run(Collect(), minihop.points(path, split_size=1000))
    assert (points.tolist(), weights.tolist()) == ([[3, 2], [5, 4], [7, -10]], [1, 2, 1])
    assert moments.tolist() == [[[3, 2], [0, 0]], [[5, 4], [2, 0]], [[7, -10], [0, 0]]]


@pytest.mark.parametrize(
    "row",
    ["1 m1", "1 2 3", "1 2 m", "1 2 m-1", "1 2 m1 m1 2", "1 2 m1 1 2 3 4", "1 x m1", "1 2 m1 m1e999 2 m1 4"],
)
def test_a_bad_line_of_the_thesiss_text_is_named_or_skipped(inline, row):
    source = minihop.points(path := write(f"0 0 m1\n\n{row}\n9 9 m2\n", ".txt"), split_size=1000)
    with pytest.raises(minihop.JobFailed, match=f"{path}, line 3: "):
        inline.run(Collect(), source)
    assert read_all(inline, source, skip_bad=1) == [[0, 0], [9, 9]]
