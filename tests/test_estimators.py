"""What both algorithms must do: the pitfalls of clustering, scikit-learn's conventions, and saved models."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from clouds import clouds, squared_distances
from daemons import Daemons, kill_tree
from reading import write
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import minihop
from minihop.algorithms import FacilityLocation, KMeans, load

STORED = Path(__file__).parent / "stored"

pytestmark = pytest.mark.parametrize("kind", [KMeans, FacilityLocation])
both_ways = pytest.mark.parametrize("fit", ["fit", "partial_fit"])


@both_ways
@pytest.mark.parametrize(("distinct", "k"), [(9, 10), (1, 3)])
def test_too_few_distinct_points_give_those_and_a_message(kind, fit, distinct, k):
    points = np.repeat(np.arange(distinct) + 0.1, 50)[:, None]
    with pytest.warns(UserWarning, match=f"only {distinct} of {k}"):
        model = getattr(kind(k, chunk_size=40), fit)(points)
        assert model.cluster_centers_.ravel() == pytest.approx(np.unique(points))
    assert (model.cost_, model.sizes_.tolist()) == (0, [50] * distinct)


@both_ways
def test_one_cluster(kind, fit):
    model = getattr(kind(1), fit)([[0], [1], [8]])
    assert (model.cluster_centers_.item(), model.cost_) == ((3, 38) if kind is KMeans else (1, 8))


@both_ways
def test_huge_coordinates_and_weights_do_not_cancel(kind, fit):
    points = 1e9 + np.array([[0], [0.125], [0.25], [1], [1.125], [1.25]] * 100)
    model = getattr(kind(2, chunk_size=64), fit)(points, sample_weight=np.full(600, 1e9))
    assert (model.cluster_centers_.ravel() - 1e9).tolist() == [0.125, 1.125]
    assert model.ssq_ == pytest.approx(400 * 1e9 * 0.125**2)


@both_ways
def test_a_seed_gives_the_same_bits_on_any_engine(kind, fit, local):
    points = minihop.points(clouds(30_000, k=12)[0], split_size=90_000)
    with minihop.inline(1) as one, minihop.inline(3) as three:
        models = [kind(9, random_state=4, summary_size=200, engine=engine) for engine in (one, three, local)]
        found = {(getattr(model, fit)(points).cluster_centers_.tobytes(), model.cost_) for model in models}
    assert len(found) == 1


@both_ways
def test_sorted_input_and_a_small_far_cluster_are_found(kind, fit):
    points, labels = clouds(60_000, k=6)
    points = np.vstack([points[np.argsort(labels)], np.full((3, 3), 1e4)])
    model = getattr(kind(7, random_state=0, summary_size=200), fit)(points)
    assert sorted(model.sizes_) == sorted([3, *np.bincount(labels)])


@both_ways
@pytest.mark.parametrize(
    ("row", "said"), [("1,nan", "column y"), ("inf,1", "column x"), ("1,a", "column y"), ("1", "1 fields")]
)
def test_a_bad_row_is_named_or_skipped_and_counted(kind, fit, inline, row, said):
    path = write("x,y\n" + "0,0\n" * 5 + f"{row}\n" + "9,9\n" * 5)
    with pytest.raises(minihop.JobFailed, match=f"^{path}, line 7: {said}"):
        getattr(kind(2, engine=inline), fit)(minihop.points(path))
    model = getattr(kind(2, skip_bad=1, engine=inline), fit)(minihop.points(path))
    assert (model.predict(minihop.points(path)).tolist(), len(model.skipped_)) == (
        [0] * 5 + [-1] + [1] * 5,
        1,
    )


@both_ways
def test_standardizing_is_scaling_beforehand_with_centres_in_the_original_units(kind, fit):
    points = clouds(2000, k=4)[0] * [1e-3, 1, 1e6]
    points = np.column_stack([points, np.full(2000, 7)])
    scaler = StandardScaler().fit(points)
    model = getattr(kind(4, standardize=True, random_state=0), fit)(points)
    plain = kind(4, random_state=0).fit(scaler.transform(points))
    assert model.cluster_centers_ == pytest.approx(scaler.inverse_transform(plain.cluster_centers_))
    assert (model.cost_, model.ssq_) == pytest.approx((plain.cost_, plain.ssq_))
    assert (model.predict(points) == plain.labels_).all()


@pytest.mark.parametrize("d", [23, 24, 101])
def test_distances_to_near_centres_do_not_cancel(kind, d):
    points = 1e9 + np.random.default_rng(0).random((1003, d))
    model = kind(7, random_state=0).fit(points)
    exact = squared_distances(points, model.cluster_centers_) ** 0.5
    assert model.transform(points) == pytest.approx(exact, rel=1e-12)
    assert (model.labels_ == exact.argmin(axis=1)).all()


def test_it_clones_pickles_and_works_in_a_pipeline(kind, local):
    points, labels = clouds(600, k=3)
    model = kind(2, random_state=0, engine=local)
    assert clone(model).get_params() == model.get_params()
    pipeline = make_pipeline(StandardScaler(), model)
    name = f"{kind.__name__.lower()}__n_clusters"
    search = GridSearchCV(pipeline, {name: [2, 3]}, cv=2).fit(points)
    assert search.best_params_ == {name: 3}
    copy = pickle.loads(pickle.dumps(search.best_estimator_))
    assert len(set(zip(copy.predict(points), labels, strict=True))) == 3
    assert repr(copy[-1]) == f"{kind.__name__}(n_clusters=3, random_state=0)"
    assert model.fit_transform(points) == pytest.approx(
        squared_distances(points, model.cluster_centers_) ** 0.5
    )
    frame = pipeline.set_output(transform="pandas").fit_transform(points)
    assert (
        list(frame)
        == list(pipeline.get_feature_names_out())
        == [f"{kind.__name__.lower()}{it}" for it in "01"]
    )
    assert model.fit(points).score(points) == pytest.approx(-model.inertia_)


def test_threads_change_no_bit_of_a_wide_fit(kind, monkeypatch):
    points, _ = clouds(3000, d=200)
    fits = []
    for threads in "1", "3":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        fits.append(kind(5, random_state=0, summary_size=100).fit(points))
    assert fits[0].cluster_centers_.tobytes() == fits[1].cluster_centers_.tobytes()
    distances = squared_distances(points, fits[1].cluster_centers_).min(axis=1)
    assert (
        fits[0].inertia_
        == fits[1].inertia_
        == pytest.approx((distances ** (1 if kind is KMeans else 0.5)).sum())
    )


@pytest.mark.parametrize("dtype", ["f8", "f4", "i4"])
def test_an_array_is_measured_as_an_input_is(kind, inline, dtype):
    points = np.asfortranarray(clouds(5000, d=70)[0], dtype)
    model = kind(5, random_state=0, engine=inline).fit(points[:200])
    squares = squared_distances(points, model.cluster_centers_)
    for X in points, minihop.points(points):
        assert (model.predict(X) == squares.argmin(axis=1)).all()
        assert (distances := model.transform(X)).dtype == ("f4" if dtype == "f4" else "f8")
        assert np.allclose(distances, squares**0.5)
        assert model.score(X) == pytest.approx(-(squares.min(axis=1) ** (1 if kind is KMeans else 0.5)).sum())


@pytest.mark.parametrize("method", ["predict", "transform", "score"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_row_of_an_array_is_named_after_a_fit_too(kind, method, bad):
    model = kind(2, random_state=0).fit(points := clouds(50)[0])
    points[7, 1] = bad
    with pytest.raises(minihop.JobFailed, match="row 7"):
        getattr(model, method)(points)


def test_a_skipped_row_keeps_its_place_whatever_the_columns_are_called(kind):
    frame = pd.DataFrame(clouds(50)[0].round(), columns=["id", "x", "y"])
    model = kind(2, random_state=0, skip_bad=1).fit(minihop.points(frame, columns="id,x,y"))
    frame.iloc[7, 1] = np.nan
    assert model.set_output(transform="pandas").transform(frame).isna().all(axis=1).tolist() == [
        label < 0 for label in model.predict(frame)
    ]
    assert np.flatnonzero(model.predict(frame) < 0).tolist() == [7]


def test_a_sweep_gives_what_each_fit_would(kind):
    points, _ = clouds(1000)
    alone = [kind(k, random_state=1).fit(points).cost_ for k in (2, 5)]
    assert [model.cost_ for model in kind(random_state=1).sweep(points, [2, 5])] == alone
    assert [
        model.cost_ for model in kind(5, random_state=1).partial_fit(points).sweep(None, [2, 5])
    ] == pytest.approx(alone)


def test_weighted_points_carry_the_ssq_of_the_points_behind_them(kind, inline):
    points, _ = clouds(1000, k=3)
    lines = kind(30, random_state=0).fit(points).weighted_points(points)
    model = kind(3, random_state=0, engine=inline).fit(minihop.points(write("\n".join(lines), ".txt")))
    assert model.weights_.sum() == 1000
    assert model.ssq_ == pytest.approx(squared_distances(points, model.cluster_centers_).min(axis=1).sum())


def test_a_saved_model_predicts_as_it_did_and_takes_more_points(kind, tmp_path):
    points, _ = clouds(1000)
    (model := kind(5, standardize=True, random_state=0).fit(points)).save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert (loaded.get_params(), loaded.cost_) == (model.get_params(), model.cost_)
    assert (loaded.predict(points) == model.labels_).all()
    assert (loaded.partial_fit(points).sizes_ == 2 * model.sizes_).all()


def test_a_model_of_format_1_opens_and_a_later_or_damaged_one_is_refused(kind):
    model = load(path := STORED / f"{kind.__name__}-1.json")
    assert (type(model), model.predict([[0, 0], [9, 900]]).tolist()) == (kind, [0, 1])
    assert model.feature_names_in_.tolist() == ["x", "y"]
    with pytest.raises(minihop.InputError, match="format 99, from a later minihop"):
        load(write(json.dumps(json.loads(path.read_text()) | {"format": 99})))
    for damaged in path.read_text()[:-9], "x,y\n1,2\n", path.read_text().replace(kind.__name__, "os"):
        with pytest.raises(minihop.InputError, match="is not a whole model"):
            load(write(damaged))


def test_a_tasktracker_that_is_killed_changes_nothing(kind):
    def kill(step):
        if daemons.trackers:
            kill_tree(daemons.trackers.pop("a"))
            daemons.trackers.clear()

    def spread(points):
        """Over all the tasktrackers, so that a job has to wait for the dead one's loss."""
        return minihop.points(points, split_size=80_000)

    points, _ = clouds(40_000, k=7)
    model = kind(5, random_state=0, summary_size=100)
    with Daemons() as daemons:
        daemons.start_jobtracker()
        trackers = [daemons.start_tracker(name) for name in "abc"]
        with daemons.connect() as engine:
            fitted = clone(model).set_params(engine=engine).fit(spread(points), watch=kill)
            streamed = clone(model).set_params(engine=engine).partial_fit(points[:15_000])
            kill_tree(trackers[1])
            streamed.partial_fit(spread(points[15_000:]))
            assert len(engine.status()["trackers"]) == 1
    assert (fitted.cluster_centers_ == clone(model).fit(spread(points)).cluster_centers_).all()
    assert (streamed.cluster_centers_ == clone(model).partial_fit(points).cluster_centers_).all()
