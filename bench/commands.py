"""Whole commands, from a shell's prompt to the next, beside the script that a user would write instead.

Both use every core. An answer is the number of lines printed.
What is in them is checked by the other rows and by the tests.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from bench import data, text
from bench.harness import Row, of_commands
from examples import wordcount

_COUNT = """
import dask.bag
words = dask.bag.read_text("words.txt", blocksize="16MB").map(str.split).flatten()
for word, count in words.frequencies().compute():
    print(word, count, sep="\\t")
"""
_POINTS = 'import pandas; points = pandas.read_csv("points.csv").to_numpy()\n'
_PARTS = 'import glob, pandas; points = pandas.concat(map(pandas.read_csv, glob.glob("parts/*")))\n'
_LABELS = '\npandas.Series(labels).to_csv(sys.stdout, sep="\\t", header=False)'
_KMEANS = "from sklearn.cluster import KMeans; labels = KMeans(20, random_state=1).fit_predict(points)"
_PREDICT = 'import pickle; labels = pickle.load(open("model.pickle", "rb")).predict(points)'
_FACILITY = """
import kmedoids, scipy.spatial
labels = kmedoids.fasterpam(scipy.spatial.distance.cdist(points, points), 20, random_state=1).labels"""
_VECTORS = """
import pathlib, sklearn.feature_extraction.text as text
paths = sorted(path for path in pathlib.Path("posts").rglob("*") if path.is_file())
vectorizer = text.TfidfVectorizer(max_df=0.9, min_df=3, stop_words="english", sublinear_tf=True)
points = vectorizer.fit_transform(path.read_text("latin-1") for path in paths)
"""
_SAVE = 'import scipy.sparse; scipy.sparse.save_npz("vectors.npz", points)'
_TAR = 'import shutil; shutil.make_archive("posts", "gztar", "posts")'
_CAT = """
import pyspark
settings = pyspark.SparkConf().set("spark.driver.host", "127.0.0.1").set("spark.ui.enabled", "false")
for key, value in pyspark.SparkContext("local[*]", conf=settings).sequenceFile("counts").collect():
    print(key, value, sep="\\t")
"""
_MINIHOP = Path(sys.executable).with_name("minihop")


def words(count, setting):
    data.words(replace(setting, scale=setting.scale * count / 20_000_000))


def counted(count, setting):
    """Leave the counts of some words as SequenceFiles, and a trace of the job."""
    words(count, setting)
    run = [_MINIHOP, "run", wordcount.__file__, "words.txt", "--trace", "run.trace", "-o", "counts"]
    subprocess.run([*run, "--output-format", "sequence"], cwd=setting.folder, check=True, capture_output=True)


def points(count, setting):
    import pandas as pd

    table = pd.DataFrame(data.clouds(setting, count, 4, 20)[0].round(3), columns=list("abcd"))
    table.to_csv(setting.folder / "points.csv", index=False)
    return table


def models(count, setting):
    import pickle

    import sklearn.cluster

    import minihop.algorithms

    sample = points(count, setting)[:1000]
    minihop.algorithms.KMeans(20).fit(sample).save(setting.folder / "model.json")
    (setting.folder / "model.pickle").write_bytes(pickle.dumps(sklearn.cluster.KMeans(20).fit(sample.values)))


def posts(count, setting):
    text.unpack(setting)
    paths = sorted((setting.folder / "posts").glob("*/*/*"))
    for index in np.random.default_rng(setting.seed).permutation(len(paths))[setting.scaled(count) :]:
        paths[index].unlink()


def side(command, is_first, setting):
    """A first run finds none of numba's compiled code on disk."""

    @of_commands
    def work():
        fresh = {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=setting.folder)} if is_first else {}
        shutil.rmtree(setting.folder / "out", ignore_errors=True)
        return subprocess.run(
            command,
            cwd=setting.folder,
            env=os.environ | {"PYTHONUNBUFFERED": "", "SPARK_LOCAL_IP": "127.0.0.1"} | fresh,
            check=True,
            capture_output=True,
        ).stdout.count(b"\n")

    yield work


def point_files(count, setting):
    """Of twenty rows each."""
    points(20 * count, setting)
    header, *lines = (setting.folder / "points.csv").read_text().splitlines(keepends=True)
    (setting.folder / "parts").mkdir()
    for start in range(0, len(lines), 20):
        (setting.folder / f"parts/{start}.csv").write_text("".join([header, *lines[start : start + 20]]))


def rows():
    def command(arguments, prepare, peer=None, script="", **sizes):
        theirs = {peer: partial(side, [sys.executable, "-c", f"import sys\n{script}"], False)} if peer else {}
        for size, count in sizes.items():
            name = f"{arguments[0]}-command-{size}"
            mine = partial(side, [_MINIHOP, *arguments], size == "first")
            yield Row(name, partial(prepare, count), mine, theirs, digest=int, rounds=2)

    def clustering(k, **sizes):
        script = f"import pandas{_VECTORS}{_KMEANS}{_LABELS}".replace("KMeans(20", f"KMeans({k}")
        return command(["cluster-text", "posts", "-k", str(k), *labelled[2:]], posts, learn, script, **sizes)

    labelled, learn = ["-k", "20", "--seed", "1", "--labels", "-"], "scikit-learn"
    kmeans, predict, facility = (_POINTS + it + _LABELS for it in (_KMEANS, _PREDICT, _FACILITY))
    many = {"tiny": 1000, "large": 2_000_000}
    few = {"tiny": 1000, "large": 10_000, "first": 1000}
    corpus = {"tiny": 200, "large": 20_000}
    return [
        *command(["run", wordcount.__file__, "words.txt"], words, "Dask", _COUNT, tiny=1000, large=10**7),
        *command(["kmeans", "points.csv", *labelled], points, learn, kmeans, **many, first=1000),
        *command(["kmeans", "parts", *labelled], point_files, learn, _PARTS + _KMEANS + _LABELS, files=5000),
        *command(["predict", "model.json", "points.csv"], models, learn, predict, **many),
        *command(["facility", "points.csv", *labelled], points, "FasterPAM", facility, **few),
        *clustering(20, **corpus, first=200),
        *clustering(2, k2=20_000),
        *clustering(1000, k1000=5000),
        *command(["tfidf", "posts", "-o", "out"], posts, learn, _VECTORS + _SAVE, **corpus),
        *command(["pack", "posts", "-o", "posts.seq", "--overwrite"], posts, "tarfile", _TAR, **corpus),
        *command(["cat", "counts"], counted, "PySpark", _CAT, tiny=1000, large=10**7),
        *command(["explain", wordcount.__file__, "words.txt"], words, tiny=200, large=8000),
        *command(["replay", "run.trace"], counted, tiny=1000, large=10**7),
    ]
