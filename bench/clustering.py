"""Streaming k-means beside BICO, and facility location beside FasterPAM. The answers are costs."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

import minihop
from bench import data
from bench.harness import Row
from minihop.algorithms import FacilityLocation, KMeans

STREAM = 1_000_000, 4, 20
CITIES, FACILITIES = 20_000, 50

# BICO is under the GPL, so it gets an environment of its own. It asks for a numpy that has no
# build for Python 3.15, but works with the present one.
_BICO_ENVIRONMENT = Path(__file__).parent.parent / "build" / "bico"
_BICO = """
import sys, numpy, bico
points, k, seed = numpy.load(sys.argv[1] + "/points.npy"), int(sys.argv[2]), int(sys.argv[3])
for _ in sys.stdin:
    model = bico.BICO(k, random_state=seed, fit_coreset=True).partial_fit(points).partial_fit()
    print(*model.cluster_centers_.ravel(), flush=True)
"""


def distances(points, centers):
    return KDTree(centers).query(points)[0]


def save_stream(is_sorted, setting):
    """The best offline cost is the least of scikit-learn's from ten starts, and of minihop's own."""
    import sklearn.cluster

    points, _ = data.clouds(setting, *STREAM)
    fits = [sklearn.cluster.KMeans(STREAM[2], n_init=10, random_state=0), KMeans(STREAM[2], random_state=0)]
    best = min((model.fit(points) for model in fits), key=lambda model: model.inertia_)
    np.save(
        setting.folder / "points.npy", points[best.labels_.argsort(kind="stable")] if is_sorted else points
    )
    np.save(setting.folder / "best.npy", best.inertia_)


def over_the_best(answer):
    folder, centers = answer
    return (distances(np.load(folder / "points.npy"), centers) ** 2).sum() / np.load(folder / "best.npy")


def stream_with_minihop(setting):
    points = np.load(setting.folder / "points.npy")
    with minihop.local(setting.workers) as engine:
        model = partial(KMeans, STREAM[2], random_state=setting.seed, engine=engine)
        yield lambda: (setting.folder, model().partial_fit(points).cluster_centers_)


def stream_with_bico(setting):
    def work():
        print(file=peer.stdin, flush=True)
        return setting.folder, np.array(peer.stdout.readline().split(), float).reshape(STREAM[2], -1)

    python = _BICO_ENVIRONMENT / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", _BICO_ENVIRONMENT], check=True)
    for wanted in (["scikit-learn"], ["--no-deps", "bico"]):
        subprocess.run(
            [python, "-m", "pip", "install", "-q", "--disable-pip-version-check", *wanted], check=True
        )
    command = [python, "-c", _BICO, setting.folder, str(STREAM[2]), str(setting.seed)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:
        yield work


def save_cities(setting):
    cities = np.loadtxt(data.public("points/cities500.csv.gz"), delimiter=",", skiprows=1, usecols=(0, 1))
    np.save(
        setting.folder / "points.npy",
        np.random.default_rng(setting.seed).permutation(cities)[: setting.scaled(CITIES)],
    )


def total_distance(answer):
    points, facilities = answer
    assert len(facilities) == FACILITIES and not distances(facilities, points).any()
    return distances(points, facilities).sum()


def facilities_with_minihop(setting):
    points = np.load(setting.folder / "points.npy")
    with minihop.local(setting.workers) as engine:
        model = FacilityLocation(FACILITIES, random_state=setting.seed, engine=engine)
        yield lambda: (points, model.fit(points).cluster_centers_)


def facilities_with_fasterpam(setting):
    from kmedoids import fasterpam
    from scipy.spatial.distance import cdist

    points = np.load(setting.folder / "points.npy")
    search = partial(fasterpam, medoids=FACILITIES, random_state=setting.seed, n_cpu=setting.workers)
    yield lambda: (points, points[search(cdist(points, points)).medoids])


def rows():
    stream = partial(
        Row,
        minihop=stream_with_minihop,
        peers={"BICO": stream_with_bico},
        must=1,
        digest=over_the_best,
        agree=lambda ours, theirs: ours <= 1.02,
        remark="cost over the best offline: {:.4f} against {:.4f}",
    )
    return [
        stream("kmeans-stream", partial(save_stream, False)),
        stream("kmeans-stream-sorted", partial(save_stream, True)),
        Row(
            "facility-speed",
            save_cities,
            facilities_with_minihop,
            {"FasterPAM": facilities_with_fasterpam},
            5,
            total_distance,
            lambda ours, theirs: ours <= 1.01 * theirs,
            remark="cost {:,.0f} against {:,.0f}",
            rounds=3,
        ),
    ]
