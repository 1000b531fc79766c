"""Facility location, against the thesis's worked example, brute force and published values."""

from itertools import combinations

import numpy as np
import pytest
from clouds import clouds, distance, squared_distances, ssq
from effort import cases
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import public, write
from sklearn.metrics.pairwise import haversine_distances

import minihop
from minihop.algorithms import FacilityLocation
from minihop.algorithms.common.assignment import Centers, Describe
from minihop.algorithms.common.passes import Passes
from minihop.algorithms.common.space import Space
from minihop.algorithms.facility.search import Search
from minihop.algorithms.facility.stages import Clients

EXAMPLE = "1 5 m2\n1 1 m1\n1 2 m1\n1 6 m1\n5 3 m1\n5 4 m3\n"
CENTERS, CANDIDATE = np.array([[1.0, 1], [1, 6]]), np.array([[5.0, 3]])


@pytest.fixture
def example(inline):
    """Each line is a map task of its own."""
    return Passes(inline, minihop.points(write(EXAMPLE, ".txt"), split_size=7))


def search_on(points, weights, seed=0, **options):
    return Search.of(Clients(points, weights, Space(), np.random.default_rng(seed)), **options)


@pytest.mark.parametrize(
    ("z", "gain", "closes"), [(1, 13.8885, []), (5, 9.8885, []), (10, 7.2933, [0]), (20, 15.3490, [0, 1])]
)
def test_stage_1_of_the_worked_example(example, z, gain, closes):
    search = Search(example.only, Space(), np.random.default_rng(0))
    scores = search.score(solution := search.serve(CENTERS), CANDIDATE, z)
    table = np.array([[5.4721, 8.5952, 4.4721, 0], [15.4164, 16.9443, 13.4164, 3]])
    assert np.column_stack([solution.costs, *scores.sums[:3]]) == pytest.approx(table, abs=1e-4)
    assert list(scores.openings(z)) == [(pytest.approx(gain, abs=1e-4), [0], closes)]


def test_stage_2_of_the_worked_example(example):
    facilities = np.vstack([CENTERS, CANDIDATE])
    assert Search(example.only, Space(), None).serve(facilities).weights.tolist() == [2, 3, 4]
    lines = example.only(Describe(Centers(facilities, Space(), by_position=True))).clusters.lines()
    numbers = np.array([line.replace("m", "").split() for line in lines], float)
    assert numbers == pytest.approx(
        np.array([[1, 1, 2, 2, 3, 2, 5], [1, 6, 3, 3, 16, 3, 86], [5, 3, 4, 20, 15, 100, 57]])
    )


@st.composite
def instances(draw):
    """Whole coordinates, so that points coincide and distances tie."""
    rng = np.random.default_rng(draw(st.integers(0, 1 << 30)))
    shape = draw(st.integers(2, 30)), draw(st.sampled_from([1, 2, 3, 27]))  # Wide points have other kernels.
    points = rng.integers(draw(st.sampled_from([4, 100])), size=shape)
    facilities = rng.permutation(np.unique(points, axis=0))[: draw(st.integers(1, 5))]
    return points.astype(float), rng.integers(1, 5, len(points)).astype(float), facilities.astype(float)


@given(instances(), st.sampled_from([0.5, 5, 50, 500]))
def test_the_gain_is_the_best_of_all_sets_of_clusters_to_close(instance, z):
    points, weights, facilities = instance
    search, far = search_on(points, weights), squared_distances(points, facilities) ** 0.5
    gains, _ = search.score(search.serve(facilities), points, z).gains(z)
    labels, now = far.argmin(axis=1), far.min(axis=1)
    closings = [
        it for count in range(len(facilities) + 1) for it in combinations(range(len(facilities)), count)
    ]
    for gain, to_candidate in zip(gains, squared_distances(points, points) ** 0.5, strict=True):
        after = [
            np.where(np.isin(labels, it), to_candidate, np.minimum(now, to_candidate)) for it in closings
        ]
        best = max(weights @ (now - new) + z * (len(it) - 1) for new, it in zip(after, closings, strict=True))
        assert gain == pytest.approx(best, abs=1e-9)


@given(instances())
def test_the_best_swap_is_that_of_brute_force(instance):
    points, weights, facilities = instance
    search, cost = search_on(points, weights), distance(points, facilities, weights)
    scores = search.score(search.serve(facilities), points, None)
    swapped = [np.vstack([np.delete(facilities, j, 0), it]) for j in range(len(facilities)) for it in points]
    best = cost - min(distance(points, it, weights) for it in swapped)
    assert max([0, *(move.gain for move in scores.swaps())]) == pytest.approx(best, abs=1e-9)


@settings(max_examples=cases(40))
@given(instances(), st.sampled_from([1, 30, 300]))
def test_small_instances_are_solved_exactly(instance, z):
    points, weights = instance[0][:9], instance[1][:9]
    sites = np.unique(points, axis=0)
    best = [
        min(distance(points, np.array(it), weights) for it in combinations(sites, k + 1))
        for k in range(len(sites))
    ]
    k = min(3, len(sites))
    assert FacilityLocation(k, random_state=0).fit(points, sample_weight=weights).cost_ == pytest.approx(
        best[k - 1]
    )
    model = FacilityLocation(facility_cost=z, random_state=0).fit(points, sample_weight=weights)
    assert model.cost_ == pytest.approx(min(cost + z * count for count, cost in enumerate(best, 1)))


def test_a_point_opens_at_first_with_the_chance_of_its_cost_over_z():
    points, weights = np.array([[0.0], [3]]), np.array([2.0, 2])
    opened = [len(search_on(points, weights, seed).initial(20)) - 1 for seed in range(1000)]
    assert np.mean(opened) == pytest.approx(2 * 3 / 20, abs=0.04)


def test_the_search_on_z_lands_between_k_and_2k():
    points = np.random.default_rng(0).random((500, 2))
    assert all(k <= len(search_on(points, np.ones(500)).about(k)) <= 2 * k for k in (1, 2, 7, 40))


@pytest.mark.parametrize("init", ["search", "lsearch"])
def test_it_ends_with_k_of_the_points_and_describes_them(local, init):
    (points, _), weights = clouds(9000, k=6), np.random.default_rng(1).random(9000)
    model = FacilityLocation(6, init=init, random_state=0, engine=local).fit(points, sample_weight=weights)
    far = squared_distances(points, model.cluster_centers_)
    assert (far.min(axis=0) == 0).tolist() == [True] * 6
    assert (model.labels_ == far.argmin(axis=1)).all()
    assert (model.sizes_ == np.bincount(model.labels_)).all()
    assert model.cost_ == pytest.approx(distance(points, model.cluster_centers_, weights))
    assert model.ssq_ == pytest.approx(ssq(points, model.cluster_centers_, weights))
    members = [model.labels_ == cluster for cluster in range(6)]
    best = sum((weights[it] @ squared_distances(points[it], points[it]) ** 0.5).min() for it in members)
    assert model.cost_ < 1.001 * best


@pytest.mark.parametrize(
    ("instance", "p", "known"), [("rl1304", 20, 1412108), ("fl1400", 100, 15962), ("pcb3038", 50, 506339)]
)
def test_it_comes_within_a_hundredth_of_the_published_values(instance, p, known):
    lines = public(f"pmedian/{instance}.tsp").read_text().splitlines()
    points = np.loadtxt([line for line in lines if line.strip()[:1].isdigit()], usecols=(1, 2))
    centers = FacilityLocation(p, random_state=0).fit(points).cluster_centers_
    assert known <= np.floor(squared_distances(points, centers).min(axis=1) ** 0.5).sum() < 1.01 * known


def test_a_vast_facility_cost_still_finds_the_best_point():
    points = np.random.default_rng(0).random((50, 2))
    best = (squared_distances(points, points) ** 0.5).sum(axis=0).min()
    assert FacilityLocation(facility_cost=1e300).fit(points).inertia_ == pytest.approx(best)


@pytest.mark.parametrize(
    ("name", "swapped"),
    [("latlng.lat", False), ("barcelona_lat", False), ("pos_x", True), ("startLng", True)],
)
def test_only_a_whole_word_makes_a_column_the_longitude(name, swapped):
    assert Space(sphere=True).named([name, "other"]).longitude_first == swapped


def test_great_circles_cross_the_date_line_and_are_in_kilometres():
    rng = np.random.default_rng(0)
    fiji, pole = rng.normal([-17, 180], 2, (300, 2)), rng.uniform([87, -180], [90, 180], (300, 2))
    places = np.vstack([fiji, pole])
    places[:, 1] = (places[:, 1] + 180) % 360 - 180
    model = FacilityLocation(2, metric="great-circle", random_state=0).fit(places)
    assert model.labels_.tolist() == [0] * 300 + [1] * 300
    far = 6371.0088 * haversine_distances(np.radians(places))
    assert model.cost_ == pytest.approx(far[:300, :300].sum(axis=0).min() + far[300:, 300:].sum(axis=0).min())
    assert model.transform(places).min(axis=1).sum() == pytest.approx(model.cost_)
    assert model.ssq_ == pytest.approx((model.transform(places).min(axis=1) ** 2).sum())
    streamed = FacilityLocation(2, metric="great-circle", chunk_size=200, random_state=0).partial_fit(places)
    assert (streamed.predict(places) == model.labels_).all()


def test_a_longitude_is_known_by_its_name_and_a_place_off_the_earth_is_refused(inline):
    model = FacilityLocation(1, metric="great-circle", engine=inline)
    assert model.fit(minihop.points(write("Lon,Lat\n179,0\n-179,0\n"))).cost_ == pytest.approx(
        222.39, abs=0.01
    )
    with pytest.raises(
        minihop.JobFailed,
        match=f"{(path := write('a,b' + chr(10) + '1,2' + chr(10) + '120,5'))}, line 3: latitude 120",
    ):
        model.fit(minihop.points(path))
