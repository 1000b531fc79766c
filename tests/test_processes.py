"""Users' own scripts, in processes of their own: what is shipped, what is imported, what is left behind."""

import os
import signal
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import psutil
import pytest
from jobs import until

STUCK = """
import ctypes, os, subprocess, sys, minihop

class Stuck(minihop.Job):
    def mapper(self, index, value):
        subprocess.Popen(["sleep", "600"])
        open(f"stuck-{index}", "w").close()
        ctypes.PyDLL(None).sleep(600)  # It holds the GIL.

with minihop.local(2) as engine:
    engine.run(Stuck(), [0, 1], output="out")
"""


@pytest.fixture
def temp():
    """The script's folder for temporary files."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture
def start(tmp_path, temp):
    started = []

    def start(code):
        (tmp_path / "script.py").write_text(textwrap.dedent(code))
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        env = os.environ | {"TMPDIR": str(temp)}
        started.append(psutil.Popen([sys.executable, "script.py"], cwd=tmp_path, env=env, **options))
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            process.kill()
        process.communicate()


def output_of(process):
    out, err = process.communicate()
    assert (process.returncode, err) == (0, "")
    return out


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_or_file_outlives_the_users_script(start, tmp_path, temp, ending):
    script = start(STUCK)
    until(lambda: len(list(tmp_path.glob("stuck-*"))) == 2)
    family = script.children(recursive=True)
    assert len(family) == 6
    script.send_signal(ending)
    script.wait()
    until(lambda: all(map(is_gone, family)))
    assert os.listdir(temp) == []
    assert sorted(os.listdir(tmp_path)) == ["script.py", "stuck-0", "stuck-1"]


@pytest.mark.parametrize("role", ["jobtracker", "tasktracker"])
def test_the_death_of_a_local_daemon_fails_the_run_at_once(start, tmp_path, temp, role):
    script = start(STUCK)
    until(lambda: len(list(tmp_path.glob("stuck-*"))) == 2)
    family = script.children(recursive=True)
    next(child for child in script.children() if f"minihop-{role}" in child.cmdline()).kill()
    assert f"JobFailed: the {role} was killed by SIGKILL" in script.communicate()[1]
    until(lambda: all(map(is_gone, family)))
    assert os.listdir(temp) == []


def test_a_script_needs_no_main_guard_and_an_edit_to_its_helper_is_picked_up(start, tmp_path):
    (tmp_path / "helper.py").write_text("from deeper import WORD\ndef word(): return WORD")
    (tmp_path / "deeper.py").write_text("WORD = 'old'")
    code = """
        import helper, minihop

        class Asks(minihop.Job):
            def mapper(self, index, value):
                yield index, helper.word()

        engine = minihop.local(1)
        print(list(engine.run(Asks(), [0])))
        with open("deeper.py", "w") as file:
            file.write("WORD = 'new'")
        print(list(engine.run(Asks(), [0])))
    """
    assert output_of(start(code)) == "[(0, 'old')]\n[(0, 'new')]\n"


@pytest.mark.parametrize("engine", ["local", "inline"])
def test_lazy_imports_and_annotations_of_unknown_names_travel(start, tmp_path, engine):
    (tmp_path / "helper.py").write_text("WORD = 'a'")
    code = f"""
        import minihop
        from dataclasses import dataclass
        lazy import helper, not_installed, wsgiref.util
        lazy from statistics import median

        engine = minihop.{engine}(1)

        @dataclass
        class Node:
            value: Unknown
            next: Node | None = None

        class Late(minihop.Job):
            limit: Unknown

            def mapper(self, index: Unknown, value) -> Unknown:
                yield helper.WORD, Node(median([value]), Node(wsgiref.util.guess_scheme({{}})))

        print(*engine.run(Late(), [3]))
    """
    assert output_of(start(code)) == "('a', Node(value=3, next=Node(value='http', next=None)))\n"


def test_a_continuous_query_keeps_the_code_that_it_began_with(start, tmp_path):
    (tmp_path / "helper.py").write_text("WORD = 'old'")
    code = """
        import helper, minihop

        class Asks(minihop.Job):
            def mapper(self, index, value):
                yield index, value

            def reducer(self, index, values):
                yield index, helper.WORD

        for window in minihop.local(1).stream(Asks(), [0, 1], "rows:1"):
            print(list(window))
            with open("helper.py", "w") as file:
                file.write("WORD = 'newer'")
    """
    assert output_of(start(code)) == "[(0, 'old')]\n[(1, 'old')]\n"


COUNT = """
class WordCount(minihop.Job):
    def mapper(self, key, line):
        for word in line.split():
            yield word, 1

    def reducer(self, word, counts):
        yield word, sum(counts)

print(dict(engine.run(WordCount(), minihop.text("script.py")))["WordCount(minihop.Job):"])
"""


def test_word_count_needs_no_numba_scipy_or_pyarrow(start, tmp_path, monkeypatch):
    for name in ["numba", "scipy", "pyarrow"]:
        (tmp_path / "blocked" / name).mkdir(parents=True)
        (tmp_path / "blocked" / name / "__init__.py").write_text("raise ImportError('not installed')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "blocked"))
    assert output_of(start("import minihop; engine = minihop.local(1)" + COUNT)) == "1\n"


def test_inline_imports_nothing_that_windows_lacks(start):
    block = (
        "import sys; sys.modules |= dict.fromkeys(['fcntl', 'resource', 'termios', 'pwd', 'grp', 'zmq'])\n"
    )
    assert output_of(start(block + "import minihop; engine = minihop.inline()" + COUNT)) == "1\n"
