"""minihop as a user gets it: installed outside the checkout, in an environment that nobody may write.

The suite installs the wheel. `make test-installs` tries the git URL too.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
from effort import THOROUGH

import minihop
import minihop.algorithms
from minihop.algorithms.kernels.compiler import _private_folder
from minihop.launch.install import SOURCES

pytestmark = pytest.mark.timeout(600)

ROOT = Path(__file__).resolve().parent.parent
UV = sys.executable, "-m", "uv"
ORIGINS = ["wheel", "git"] if THOROUGH else ["wheel"]
# Root writes whatever a folder's mode says, unless it gives up the capability.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] if os.getuid() == 0 else []

SCRIPT = """
from collections.abc import Iterable, Iterator
from typing import assert_type

import numpy as np
from numpy.typing import NDArray

import minihop
from minihop.algorithms import KMeans


class WordCount(minihop.Job):
    def mapper(self, offset: int, line: str) -> Iterator[tuple[str, int]]:
        self.context.count("lines")
        for word in line.split():
            yield word, 1

    def reducer(self, word: str, counts: Iterable[int]) -> Iterator[tuple[str, int]]:
        yield word, sum(counts)

    combiner = reducer


class Invert(minihop.Job):
    def mapper(self, word: str, count: int) -> Iterator[tuple[int, str]]:
        yield count, word


def cluster(points: NDArray[np.float64]) -> NDArray[np.int64]:
    model = assert_type(KMeans(2).fit(points), KMeans)
    assert_type(model.inertia_, float)
    return model.labels_


def misspelt() -> None:
    minihop.lokal()  # type: ignore[attr-defined]
    minihop.algorithms.Kmeans()  # type: ignore[attr-defined]


print(dict(assert_type(minihop.run(WordCount(), ["a b a"], workers=1), minihop.Result)))
print(dict(minihop.testing.run(WordCount(), ["a b a"])))
with minihop.local(1) as engine:
    both = assert_type(minihop.chain(WordCount(), Invert()), minihop.Chain)
    run = assert_type(engine.submit(both, ["a b a"], snapshots=0.5), minihop.Run)
    *_, last = run.snapshots()
    print(assert_type(last.progress, float), sorted(last), assert_type(run.counters, dict[str, int]))
"""


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """It is built from a copy, since setuptools would add what an earlier build left in the checkout."""
    folder = tmp_path_factory.mktemp("source")
    for name in SOURCES:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    call(*UV, "build", "--wheel", "--python", sys.executable, cwd=folder)
    (path,) = folder.glob("dist/minihop-*-py3-none-any.whl")
    return path


@pytest.fixture(scope="module", params=ORIGINS)
def installed(request, wheel, tmp_path_factory):
    """Give a function that runs one of the environment's programs, with no home unless it is given one."""
    venv, bytecode = tmp_path_factory.mktemp("venv"), tmp_path_factory.mktemp("bytecode")
    call(*UV, "venv", "--python", sys.executable, venv, cwd=venv.parent)
    target = wheel if request.param == "wheel" else f"git+{ROOT.as_uri()}"
    call(*UV, "pip", "install", "--python", venv, target, cwd=venv.parent)

    def run(program, *arguments, cwd, home=os.devnull):
        env = {"HOME": str(home), "TMPDIR": str(cwd), "PYTHONPYCACHEPREFIX": str(bytecode)}
        return call(*AS_A_USER, venv / "bin" / program, *arguments, cwd=cwd, env=env | {"PATH": os.defpath})

    run.python = venv / "bin/python"
    folders = [
        folder for folder, _, _ in os.walk(venv)
    ]  # Files are links into uv's cache, and stay as they are.
    for folder in folders:
        os.chmod(folder, 0o555)
    yield run
    for folder in folders:
        os.chmod(folder, 0o755)
    shutil.rmtree(venv)


def kernels_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.nb[ic]")}


def test_the_wheel_holds_every_file_of_the_source(wheel):
    sources = {
        (Path(inside) / path.relative_to(wheel.parent.parent / folder)).as_posix()
        for folder, inside in [("minihop", "minihop"), ("algorithms", "minihop/algorithms")]
        for path in (wheel.parent.parent / folder).rglob("*.*")
        if "__pycache__" not in path.parts
    }
    with ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == sources


@pytest.mark.parametrize(
    "has_home", [False, True] if THOROUGH else [False], ids=["homeless", "at home"].__getitem__
)
def test_the_demo_runs_and_compiles_only_once(installed, has_home, tmp_path):
    def demo():
        home = tmp_path if has_home else os.devnull
        done = installed("minihop", "demo", "--points", 5000, "--workers", 1, cwd=tmp_path, home=home)
        assert "12 clusters of 5,000 points" in done.stderr
        assert "Warning" not in done.stderr

    demo()
    (cache,) = tmp_path.iterdir()
    if has_home:
        assert cache.name in (".cache", "Library")
    else:
        assert cache.stat().st_mode & 0o777 == 0o700
    assert (compiled := kernels_in(cache))
    demo()
    assert kernels_in(cache) == compiled


@pytest.mark.parametrize("flaw", ["open", "a link", "another's"])
def test_kernels_are_not_kept_where_another_user_could_write(flaw, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    folder = Path(_private_folder())
    if flaw == "open":
        folder.chmod(0o777)
    elif flaw == "a link":
        folder.symlink_to(folder.rename(tmp_path / "elsewhere"))
    else:
        monkeypatch.setattr("os.getuid", lambda: folder.stat().st_uid + 1)  # What it makes is not its own.
    with pytest.raises(PermissionError):
        _private_folder()


def test_a_typed_script_runs_and_sees_the_type_of_every_public_name(installed, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = installed("python", "script.py", cwd=tmp_path)
    counts = "{'a': 2, 'b': 1}"
    assert done.stdout.splitlines() == [counts, counts, "1.0 [(1, 'b'), (2, 'a')] {'lines': 1}"]
    modules = minihop, minihop.algorithms, minihop.testing
    names = [f"{module.__name__}.{name}" for module in modules for name in module.__all__]
    reveals = "".join(f"reveal_type({name})\n" for name in names)
    (tmp_path / "names.py").write_text(f"import minihop.algorithms\n{reveals}")
    mypy = sys.executable, "-m", "mypy", "--strict", "--python-executable", installed.python
    revealed = re.findall(r'Revealed type is "(.*)"', call(*mypy, ".", cwd=tmp_path).stdout)
    assert [name for name, kind in zip(names, revealed, strict=True) if kind == "Any"] == []
