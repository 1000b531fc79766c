"""`minihop run`, the help and completion, as a user types them."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tarfile
from collections import Counter
from types import SimpleNamespace

import click
import pytest
from commands import EXAMPLES, MINIHOP, minihop, on_a_terminal
from jobs import Copy, until
from pexpect.popen_spawn import PopenSpawn
from rich.console import Console

from minihop.cli import main
from minihop.cli.loader import load_job
from minihop.cli.watch import Watch

TEXT = "the whale\n the  sea \n\ncafé\n"
COUNTED = sorted(f"{word}\t{count}" for word, count in Counter(TEXT.split()).items())
COMMANDS = main.list_commands(click.Context(main))

JOBS = """
import os, time, minihop

class Grep(minihop.Job):
    pattern = "whale"
    times = 1

    def mapper(self, offset, line):
        print("read", offset)
        if self.pattern in line:
            self.context.count("matches")
            yield offset, line * self.times

class Slow(minihop.Job):
    def mapper(self, offset, line):
        open("started", "w").close()
        while line == "wait" and not os.path.exists("go"):
            time.sleep(0.01)
        yield "[bold]\\x1b[2Jkey", 1

    def reducer(self, key, ones):
        yield key, sum(ones)

class Join(minihop.Job):
    def mapper(self, offset, row):
        yield row["id"], self.context.input

    def reducer(self, key, names):
        yield key, names
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.txt").write_text(TEXT)
    (tmp_path / "my jobs.py").write_text(JOBS)
    (tmp_path / "waits.txt").write_text("line\n" * 99 + "wait\n")


@pytest.mark.parametrize("example", ["wordcount.py", "wordcount_batch.py"])
def test_the_examples_count_words_from_a_file_or_a_pipe(example):
    assert sorted(minihop("run", EXAMPLES / example, "in.txt").stdout.splitlines()) == COUNTED
    assert sorted(minihop("run", EXAMPLES / example, "-", input=TEXT).stdout.splitlines()) == COUNTED


def test_an_output_folder_is_written_once(tmp_path):
    command = ["run", EXAMPLES / "wordcount.py", "in.txt", "-o", "out", "--reducers", "3"]
    assert minihop(*command).stdout == ""
    assert sorted(os.listdir("out")) == ["_SUCCESS", "part-00000", "part-00001", "part-00002"]
    assert (
        sorted(line for part in tmp_path.glob("out/*") for line in part.read_text().splitlines()) == COUNTED
    )
    assert "--overwrite" in minihop(*command, status=1).stderr
    minihop(*command, "--overwrite")


def test_results_go_to_stdout_and_prints_and_counters_to_stderr():
    done = minihop("run", "my jobs.py:Grep", "in.txt", "--set", "pattern=caf", "--set", "times=2")
    assert done.stdout == "22\tcafécafé\n"
    assert "[map-0.0] read 0\n" in done.stderr
    assert "matches: 1\n" in done.stderr


@pytest.mark.parametrize("first_line", ["", "from __future__ import annotations"])
def test_a_setting_that_is_annotated_as_a_str_stays_one(tmp_path, first_line):
    (tmp_path / "typed.py").write_text(f"""{first_line}
import minihop

class Typed(minihop.Job):
    host: str
    port: "str | None" = None
    codes: list[str]
    later: Unknown

    def __init__(self, code: str, name: "str", count: Unknown):
        self.given = code, name, count
""")
    (job,) = load_job(
        "typed.py", ["code=404", "name=1e3", "count=2", "host=True", "port=80", "codes=['1']"]
    ).jobs
    assert (*job.given, job.host, job.port, job.codes) == ("404", "1e3", 2, "True", "80", ["1"])


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:bz2", "w:xz"])
def test_a_tar_archive_is_not_read_as_text(mode):
    with tarfile.open(
        "books", mode, format=tarfile.GNU_FORMAT if "z2" in mode else tarfile.PAX_FORMAT
    ) as tar:
        tar.add("in.txt")
    said = minihop("run", EXAMPLES / "wordcount.py", "books", "--workers", 1, status=1).stderr
    assert "books is a tar archive; unpack it" in said


def test_a_job_that_its_file_imports_lazily_can_be_named(tmp_path):
    (tmp_path / "counting.py").write_text((EXAMPLES / "wordcount.py").read_text())
    (tmp_path / "all.py").write_text("lazy from counting import WordCount, Missing")
    assert sorted(minihop("run", "all.py:WordCount", "in.txt").stdout.splitlines()) == COUNTED


def test_named_inputs_and_rows(tmp_path):
    (tmp_path / "t.csv").write_text("ID;name\n7;x\n")
    done = minihop("run", "my jobs.py:Join", "a=t.csv", "b=t.csv", "--format", "rows", "--columns", "id,name")
    assert done.stdout == '7\t["a", "b"]\n'


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["my jobs.py", "in.txt"], "say which job to run: my jobs.py:Grep or"),
        (["nothing.py", "in.txt"], "nothing.py does not exist"),
        (["my jobs.py:Grep", "nothing.txt"], "nothing.txt does not exist"),
        (["my jobs.py:Grep", "in.txt", "--set", "patern=x"], "Grep has no such attribute"),
        (["my jobs.py:Grep", "in.txt", "--snapshots", "often"], "snapshots is a share"),
        (["my jobs.py:Grep", "in.txt", "--columns", "a"], "--columns does not go with --format text"),
        (["my jobs.py:Grep", "in.txt", "--format", "rows", "--delimiter", "ab"], "one ASCII character"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(arguments, said):
    stderr = minihop("run", *arguments, status=(1, 2)).stderr
    assert said in stderr
    assert "Traceback" not in stderr


def test_snapshots_are_plain_lines_in_a_pipe(tmp_path):
    command = [MINIHOP, "run", "my jobs.py:Slow", "waits.txt", "--snapshots", "0.1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        line = process.stderr.readline()
        (tmp_path / "go").touch()
        assert process.communicate()[0].endswith("key\t100\n")
    assert line.startswith("snapshot at ")
    assert "\x1b" not in line


def test_a_terminal_shows_a_bar_and_the_latest_snapshot_with_keys_as_text(tmp_path):
    with on_a_terminal("run", "my jobs.py:Slow", "waits.txt", "--snapshots", "0.1") as read_until:
        shown = read_until("key")
        (tmp_path / "go").touch()
    assert "% mapped" in shown
    assert "snapshot at" in shown
    assert "[bold]" in shown
    assert "\x1b[2J" not in shown


def test_on_a_narrow_terminal_a_long_key_leaves_room_for_its_value(inline):
    class LongKey(Copy):
        def mapper(self, index, value):
            yield "long key " * 20, value

    watch, console = Watch("LongKey", SimpleNamespace(progress=0.5)), Console(width=60)
    watch.show(inline.run(LongKey(), [1234567890]))
    with console.capture() as shown:
        console.print(watch.draw())
    status, _, row = shown.get().splitlines()
    assert "50% mapped" in status
    assert row.split()[0] == "long"
    assert row.split()[-1] == "1234567890"


def test_estimates_are_rounded_alike_and_each_share_is_told_once(capsys):
    class Estimate(list):
        estimated = True
        raw_suffix = None

    watch = Watch("Total", None)
    interval = {"a": (2477500.0, 2507640.0)}
    for progress, value, intervals in (0.01, 2490432.87, {}), (0.05, 2492570.2, interval), (0.051, 1.0, {}):
        snapshot = Estimate([("a", value)])
        vars(snapshot).update(progress=progress, intervals=intervals)
        watch.show(snapshot)
    assert capsys.readouterr().err.splitlines() == [
        "estimate at 1%: a 2,490,430",
        "estimate at 5%: a 2,492,570 ± 15,000",
    ]


@pytest.mark.parametrize(
    ("arguments", "is_hinted"),
    [(["a.csv"], True), (["a.csv", "--format", "text"], False), (["in.txt"], False)],
)
def test_a_job_that_fails_on_a_table_read_as_text_gets_a_hint(arguments, is_hinted, tmp_path):
    (tmp_path / "a.csv").write_text("id,name\n1,ann\n")
    stderr = minihop("run", "my jobs.py:Join", *arguments, "--workers", 1, status=1).stderr
    assert "string indices must be integers" in stderr
    assert stderr.endswith("add --format rows.\n") == is_hinted


def test_ctrl_c_leaves_nothing_behind(tmp_path):
    before = {*os.listdir(), "started"}
    command = [MINIHOP, "run", "my jobs.py:Slow", "waits.txt", "-o", "out"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        until((tmp_path / "started").exists)
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1] == "Interrupted.\n"
    assert process.returncode == 130
    assert set(os.listdir()) == before


def test_help_imports_no_heavy_library():
    script = f"""
import sys
from minihop.cli import main
for command in [[], *zip({COMMANDS})]:
    main([*command, "--help"], standalone_mode=False)
print(*sys.modules, file=sys.stderr)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.count("Usage:") == 1 + len(COMMANDS)
    assert {"numpy", "numba", "pyarrow", "zmq", "scipy", "rich"}.isdisjoint(done.stderr.split())


@pytest.mark.parametrize("name", COMMANDS)
def test_help_explains_every_option_and_has_examples_that_parse(name):
    context = click.Context(main)
    command = main.get_command(context, name)
    assert [it.name for it in command.params if isinstance(it, click.Option) and not it.help] == []
    examples = [shlex.split(it) for it in re.findall(r"(?m)^ +minihop (.*)", command.help)]
    assert name in [example[0] for example in examples]
    for other, *arguments in examples:
        main.get_command(context, other).make_context(other, arguments, context)


@pytest.mark.parametrize("name", COMMANDS)
def test_whatever_names_a_file_completes_as_one(name):
    for it in main.get_command(click.Context(main), name).params:
        is_remote = (name, it.name) == ("up", "scratch")
        if re.match(r"FILE|DIR|INPUT|MODEL|PAGE|JOB\.py", it.metavar or "") and not is_remote:
            assert isinstance(it.type, click.Path), it.name


@pytest.mark.parametrize(
    ("shell", "setup"),
    [
        ("bash --norc", 'eval "$(_MINIHOP_COMPLETE=bash_source minihop)"'),
        ("zsh -f", 'autoload compinit; compinit -uD; eval "$(_MINIHOP_COMPLETE=zsh_source minihop)"'),
        ("fish --no-config", "_MINIHOP_COMPLETE=fish_source minihop | source"),
    ],
    ids=["bash", "zsh", "fish"],
)
def test_tab_completes_in_a_real_shell(shell, setup, tmp_path):
    if not shutil.which(shell.split()[0]):
        pytest.skip("the shell is not installed")
    (tmp_path / "count.py").touch()
    completed = {
        "kme\t--standardi\t--init cano\t": "kmeans --standardize --init canopy",
        "run cou\twai\t--format seq\t": "run count.py waits.txt --format sequence",
        "kmeans wai\t--init in.\t--save cou\t": "kmeans waits.txt --init in.txt --save count.py",
        "streaming -mapp\tcou\t": "streaming -mapper count.py",
    }
    # A stand-in for the command says what the shell has made of the line.
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/minihop").write_text(
        f'#!/bin/sh\n[ -z "$_MINIHOP_COMPLETE" ] || exec "{MINIHOP}"\necho "<<$*>>"\n'
    )
    (tmp_path / "bin/minihop").chmod(0o755)
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "HOME": str(tmp_path), "TERM": "dumb"}
    # A process of its own makes the terminal, since it is not safe to fork this one, which has threads.
    on_a_pty = [sys.executable, "-c", f"import pty; pty.spawn({shell.split()})"]
    terminal = PopenSpawn(on_a_pty, env=env | {"COLUMNS": "200"}, encoding="utf-8", timeout=60)
    with terminal.proc:
        try:
            terminal.sendline(f"{setup}; minihop ready")
            terminal.expect("<<ready>>")
            for typed, line in completed.items():
                terminal.sendline(f"minihop {typed}")
                terminal.expect("<<(.*)>>")
                assert terminal.match[1] == line
        finally:
            terminal.proc.kill()  # The shell ends when its terminal closes.
