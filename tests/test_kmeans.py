"""K-means, against brute force, a worked example and scikit-learn."""

import json

import numpy as np
import pytest
import sklearn.cluster
from clouds import clouds, squared_distances
from commands import minihop as command
from commands import on_a_terminal
from hypothesis import given
from hypothesis import strategies as st
from reading import public, write
from rich.console import Console

import minihop
from minihop.algorithms import KMeans, kernels
from minihop.algorithms.commands.view import View


def assert_describes(model, points, weights=1):
    distances = squared_distances(points, model.cluster_centers_)
    assert (model.labels_ == distances.argmin(axis=1)).all()
    assert model.inertia_ == pytest.approx((weights * distances.min(axis=1)).sum())


@given(
    st.integers(0, 600),
    st.integers(1, 20) | st.integers(60, 150),  # Wide points are screened in another way.
    st.integers(1, 30),
    st.sampled_from([0, 1e9]),
    st.sampled_from([1, 2**-20, 2**80]),
    st.randoms(),
)
def test_the_kernel_gives_what_plain_distances_give_ties_included(count, d, k, origin, scale, random):
    rng = np.random.default_rng(random.getrandbits(32))
    # Whole numbers, so that ties are many and exact.
    points, centers = ((origin + rng.integers(-4, 5, (rows, d))) * float(scale) for rows in (count, k))
    points[: count // 50] += 2**20 * float(scale)
    weights = rng.random(count)
    labels, totals = kernels.assign(points, weights, centers)
    distances = squared_distances(points, centers)
    assert (labels == distances.argmin(axis=1)).all()
    assert (totals[:, 0] == np.bincount(labels, minlength=k)).all()
    assert totals[:, 2] == pytest.approx(np.bincount(labels, weights * distances.min(axis=1), k))
    offsets = np.zeros((k, d))
    np.add.at(offsets, labels, weights[:, None] * (points - centers[labels]))
    assert totals[:, 3:] / scale == pytest.approx(offsets / scale, abs=1e-6)


def test_one_iteration_worked_by_hand():
    points = [[1, 5], [2, 6], [5, 3], [0, 1], [1, 1], [5, 4.5]]
    model = KMeans(3, init=[[1, 2], [1, 5], [5, 3]], max_iter=1).fit(points, sample_weight=[1, 1, 1, 1, 3, 2])
    assert model.cluster_centers_.tolist() == [[0.75, 1], [1.5, 5.5], [5, 4]]
    assert (model.labels_.tolist(), model.weights_.tolist()) == ([1, 1, 2, 0, 0, 2], [4, 2, 3])
    assert model.inertia_ == 0.75 + 1 + 1.5
    assert not model.converged_.any()


@pytest.mark.parametrize(("d", "k"), [(1, 3), (4, 20), (32, 300), (100, 50)])
def test_from_the_same_centres_it_ends_where_scikit_learn_does(local, d, k):
    rng = np.random.default_rng(d)
    points, weights = rng.normal(size=(20_000, d)), rng.random(20_000)
    ours = KMeans(k, init=points[:k], max_iter=30, engine=local).fit(points, sample_weight=weights)
    theirs = sklearn.cluster.KMeans(k, init=points[:k], max_iter=30).fit(points, sample_weight=weights)
    assert ours.n_iter_ == theirs.n_iter_
    assert ours.cluster_centers_ == pytest.approx(theirs.cluster_centers_, abs=1e-9)
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    assert (ours.labels_ == theirs.labels_).all()
    assert (ours.predict(points[:99]) == theirs.labels_[:99]).all()


def test_delta_stops_it_when_no_centre_moves_further():
    points, seen = np.random.default_rng(0).random((2000, 2)), []
    KMeans(8, init=points[:8], delta=0.01).fit(points, watch=lambda step: seen.append(step.moves.max()))
    assert seen[-1] <= 0.01 < min(seen[:-1])


@pytest.mark.parametrize(("distinct", "k"), [(9, 10), (1, 3)])
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_too_few_distinct_points_give_those_and_a_message(distinct, k, init):
    points = np.repeat(np.arange(distinct) + 0.1, 50)[:, None]
    with pytest.warns(UserWarning, match=f"only {distinct} of {k}"):
        model = KMeans(k, init=init, random_state=0).fit(points)
    assert sorted(model.cluster_centers_.ravel()) == pytest.approx(np.unique(points))
    assert model.n_iter_ < 20


@pytest.mark.parametrize("name", ["a3", "birch1", "unbalance"])
def test_the_default_finds_the_real_clusters(name):
    points, labels = (np.loadtxt(public(f"points/{name}.{part}.gz")) for part in ("data", "labels0"))
    means = [points[labels == label].mean(axis=0) for label in np.unique(labels)]
    best = sklearn.cluster.KMeans(len(means), init=means).fit(points).inertia_
    assert max(KMeans(len(means), random_state=seed).fit(points).inertia_ for seed in range(3)) < 1.001 * best


def test_an_empty_cluster_is_seeded_again():
    points, _ = clouds(1000, k=3)
    model = KMeans(3, init=[points[0], [1e6] * 3, [-1e6] * 3]).fit(points)
    assert model.sizes_.all()
    assert_describes(model, points)


def test_predict_refuses_other_columns_than_it_was_fitted_on(inline):
    import pandas

    frame = pandas.DataFrame({"a": [0, 9], "b": [9, 0]})
    model = KMeans(2, init=frame, engine=inline).fit(frame)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    swapped = write("b,a\n9,0\n0,9\n")
    for same in frame, frame.values, pandas.DataFrame(frame.values), minihop.points(swapped, columns="a,b"):
        assert model.predict(same).tolist() == [0, 1]
    for other in frame[["b", "a"]], frame.rename(columns={"b": "c"}), minihop.points(swapped):
        with pytest.raises(ValueError, match=r"should be \['a', 'b'\], in that order"):
            model.predict(other)
    with pytest.raises(ValueError, match=r"^the points have 3 dimensions and the centres 2"):
        model.predict([[1, 2, 3]])
    assert not hasattr(model.fit(frame.values), "feature_names_in_")


@pytest.mark.parametrize(("init", "starts"), [("k-means++", 1), ("random", 10)])
def test_n_init_may_be_auto(init, starts):
    numbers, model = [], KMeans(2, init=init, n_init="auto", max_iter=1)
    model.fit(clouds(100)[0], watch=lambda iteration: numbers.append(iteration.number))
    assert numbers == [1] * starts


# ---- The commands


def test_the_cities_cluster_as_scikit_learn_clusters_them(tmp_path):
    import pandas

    path, labels = public("points/cities500.csv.gz"), tmp_path / "labels.tsv"
    cities = pandas.read_csv(path)[["latitude", "longitude"]].to_numpy()
    first = cities[np.random.default_rng(0).choice(len(cities), 50, replace=False)]
    np.savetxt(tmp_path / "first.txt", first)
    arguments = ["kmeans", path, "-k", 50, "--columns", "latitude,longitude", "--json"]
    ours = json.loads(command(*arguments, "--init", tmp_path / "first.txt", "--labels", labels).stdout)
    theirs = sklearn.cluster.KMeans(50, init=first).fit(cities)
    assert np.array(ours["centers"]) == pytest.approx(theirs.cluster_centers_, abs=1e-6)
    assert ours["cost"] == pytest.approx(theirs.inertia_)
    assert (np.loadtxt(labels, int) == np.column_stack([range(len(cities)), theirs.labels_])).all()
    assert json.loads(command(*arguments).stdout)["cost"] < theirs.inertia_


def test_the_command_prints_a_table_that_it_can_start_from(tmp_path):
    path = write("x;y;w\n0;0;1\n0;1;3\n10;10,5;1\n")
    table = command("kmeans", path, "-k", 2, "--weights", "w").stdout
    assert sorted(line.partition("\t")[2] for line in table.splitlines()) == [
        "1\t10\t10.5",
        "2\t0\t0.75",
        "size\tx\ty",
    ]
    again = command("kmeans", path, "-k", 2, "--weights", "w", "--init", write(table, ".tsv"))
    assert (again.stdout, "after 1 iteration " in again.stderr) == (table, True)


@pytest.mark.parametrize("header", ["", "size,age\n", "size,cluster\n"])
def test_it_starts_from_its_own_table_whatever_the_columns_are_called(header):
    arguments = "kmeans", write(header + "0,5\n0,6\n20,30\n"), "-k", 2, "--columns", "1,2"
    table = command(*arguments).stdout
    again = command(*arguments, "--init", write(table, ".tsv"))
    assert (again.stdout, "after 1 iteration " in again.stderr) == (table, True)


def test_a_bad_cell_is_reported_without_the_name_of_a_pass():
    path = write("x,y\n" + "0,0\n" * 9 + "1,oops\n")
    said = command("kmeans", path, "-k", 2, "--workers", 1, status=1).stderr
    assert said.startswith(f"Error: {path}, line 11: column y holds 'oops'")


@pytest.mark.parametrize(("width", "height"), [(200, 60), (80, 24), (40, 12), (30, 4)])
def test_the_picture_fits_the_terminal(width, height):
    view, console = View(pause=0), Console(width=width, height=height)
    view.points = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
    KMeans(4, init=view.points).fit(view.points, watch=view.show)
    with console.capture() as shown:
        console.print(view)
    assert len(shown.get().splitlines()) < height
    assert shown.get().count("●") == (4 if height > 4 else 0)
    assert shown.get().split()[-1] == "rest"


def test_labels_never_replace_an_input():
    path = write("1\n2\n")
    assert "would be lost" in command("kmeans", path, "-k", 1, "--labels", path, status=2).stderr
    assert path.read_text() == "1\n2\n"


def test_the_demo_finds_its_clouds():
    _, *rows = command("demo", "--points", 24_000).stdout.splitlines()
    assert [int(row.split()[1]) for row in rows] == pytest.approx([2000] * 12, rel=0.1)


def test_the_demo_draws_the_centres_on_a_terminal():
    with on_a_terminal("demo", "--points", "1000") as read_until:
        assert "●" in read_until("iteration 1")
