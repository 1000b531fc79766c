"""SequenceFiles, against files that others wrote and against real Hadoop."""

import json
import tracemalloc
from contextlib import suppress
from itertools import product

import pytest
from commands import EXAMPLES
from commands import minihop as command
from daemons import Daemons
from effort import cases
from hadoop import java
from hypothesis import given, settings
from hypothesis import strategies as st
from jobs import Copy, Group
from reading import public, records, write

import minihop
from minihop.hadoop.writables import read_vint, write_vint
from minihop.hadoop.writer import Writer

FORMS = [("none", "zlib"), *product(["record", "block"], ["zlib", "gzip", "bzip2"])]
COUNT = 1500
MANY = [(i**3 * (-1) ** i, f"{i} é世 " * (90_000 if i == 7 else i % 50)) for i in range(COUNT)]
ONE = {
    "Null": None,
    "Boolean": True,
    "Byte": -3,
    "Short": -300,
    "Int": -70_000,
    "Long": -(2**63),
    "VInt": -113,
}
ONE |= {"Float": 0.5, "Double": 0.1, "Bytes": b"\0\xff"}


def as_file(pairs, *form, step=50):
    writer = Writer(minihop.SequenceFormat(*form))
    runs = (zip(*pairs[start : start + step], strict=True) for start in range(0, len(pairs), step))
    return b"".join([*(writer.write(*run) for run in runs), writer.finish()])


def read(path, split_size=None):
    return records(minihop.sequence_files(path, split_size=split_size))


@pytest.fixture(scope="module")
def hadoops(tmp_path_factory):
    java("Sequences.java", "write", folder := tmp_path_factory.mktemp("hadoop"), COUNT)
    return folder


def test_every_public_file_reads_as_it_was_decoded_independently():
    def plain(item):
        return (
            bytes.fromhex(item["raw_hex"]) if isinstance(item, dict) else item.encode() if is_bytes else item
        )

    answers = list(public("sequencefiles").glob("*/*.expected.json"))
    assert len(answers) == 17
    for answer in answers:
        expected = json.loads(answer.read_text())
        (path,) = (it for it in answer.parent.glob(answer.name.split(".")[0] + ".*") if it != answer)
        is_bytes = expected["key_class"].endswith("BytesWritable")
        for size in None, 97:
            assert read(path, size) == [tuple(map(plain, pair)) for pair in expected["records"]]


def test_what_hadoop_writes_reads_right_at_any_split_size(hadoops):
    paths = list(hadoops.glob("many-*"))
    assert len(paths) == 10
    for path, size in product(paths, [None, 701, 30_000]):
        assert read(path, size) == MANY, path.name
    for name, value in ONE.items():
        assert repr(read(hadoops / f"one-{name}Writable")) == repr([(value, value)])


def test_hadoop_reads_what_is_written_at_any_split_size():
    few = [pair for pair in MANY if pair[0] != -343][:400]
    paths = [write(as_file(few, "VLongWritable", "Text", *form)) for form in FORMS]
    paths += [
        write(as_file([(it, it)], f"{name}Writable", f"{name}Writable", "block")) for name, it in ONE.items()
    ]
    shown = ["(null)", "true", "-3", "-300", "-70000", str(-(2**63)), "-113", "0.5", "0.1", "00 ff"]
    expected = [f"{key}\t{text}" for key, text in few] * len(FORMS) + [f"{it}\t{it}" for it in shown]
    for size in 1 << 30, 3001:
        assert java("Sequences.java", "read", size, *paths, write(as_file([]))).splitlines() == expected


@given(st.integers(-(2**63), 2**63 - 1))
def test_a_vint_comes_back(number):
    assert read_vint(data := write_vint(number)) == (number, len(data))


@given(
    st.lists(st.tuples(st.text(), st.binary()), max_size=20),
    st.sampled_from(FORMS),
    st.integers(1, 300),
    st.integers(1, 9),
)
def test_any_pairs_come_back_at_any_split_size(pairs, form, size, step):
    assert read(write(as_file(pairs, None, None, *form, step=step)), size) == pairs


@pytest.fixture(scope="module")
def samples(hadoops):
    ours = [as_file(MANY[:7], None, None, *form, step=3) for form in FORMS]
    return ours + [path.read_bytes()[:3000] for path in sorted(hadoops.glob("many-*"))]


@settings(max_examples=cases(600))
@given(
    st.integers(0),
    st.integers(0),
    st.integers(0, 9),
    st.binary(max_size=5) | st.sampled_from([b"\x7f\xff\xff\xff", b"\x8c\x7f\xff\xff\xff"]),
    st.booleans(),
)
def test_damage_gives_an_error_that_names_the_file_and_no_large_allocation(
    samples, which, place, gone, put, cut
):
    data = samples[which % len(samples)]
    place %= len(data)
    path = write(data[:place] + put + (b"" if cut else data[place + gone :]))
    tracemalloc.start()
    try:
        read(path, 500)
    except minihop.InputError as error:
        assert str(path) in str(error)
    finally:
        peak, _ = tracemalloc.get_traced_memory()[1], tracemalloc.stop()
    assert peak < 30 << 20


@pytest.mark.parametrize("form", FORMS)
def test_a_file_cut_anywhere_gives_an_error_or_some_first_records_whole(form):
    data, refused = as_file(MANY[:6], None, None, *form, step=2), 0
    for length in range(1, len(data)):
        refused += 1
        with suppress(minihop.InputError):
            found = read(write(data[:length]))
            assert found == MANY[: len(found)]
            refused -= 1
    assert refused >= len(data) - 11  # The format has no end mark, so a cut between records does not show.


def test_a_record_that_unpacks_to_too_much_is_refused(monkeypatch):
    monkeypatch.setattr("minihop.hadoop.reader.LARGEST", 1000)
    with pytest.raises(minihop.InputError, match="unpacks to more than 1,000 bytes"):
        read(write(as_file([(1, bytes(5000))], None, None, "record")))


def test_a_job_writes_them_and_another_reads_them_here_and_on_other_hosts(local, tmp_path):
    class Lengths(Group):
        def reducer(self, key, values):
            yield key, len(values[0])

    pairs = [(key, f"{key}" * 99) for key in (1, 8, 15)]
    with Daemons() as daemons:
        daemons.start_jobtracker()
        daemons.start_tracker("a")
        with daemons.connect() as remote:
            for name, engine in ("here", local), ("there", remote):
                form = minihop.SequenceFormat("IntWritable", compression="block")
                engine.run(Lengths(), pairs, reducers=5, output=tmp_path / name, output_format=form)
                assert len(list((tmp_path / name).glob("part-*"))) == 5
                assert dict(engine.run(Copy(), minihop.sequence_files(tmp_path / name))) == {
                    1: 99,
                    8: 99,
                    15: 198,
                }


def test_a_value_of_another_type_fails_the_job_and_leaves_nothing(inline, tmp_path):
    with pytest.raises(minihop.JobFailed, match=r"0.5 does not fit a org.apache.hadoop.io.LongWritable"):
        inline.run(
            Copy(), minihop.items([1, 0.5], splits=1), output=tmp_path / "out", output_format="sequence"
        )
    assert not list(tmp_path.iterdir())


def test_pack_run_and_cat(tmp_path):
    (tmp_path / "in/deep").mkdir(parents=True)
    for name, content in {
        "a": b"caf\xe9 au lait\n",
        "deep/b": b"au revoir",
        "c.png": b"\x89PNG\0\0\1\2\0\xff",
    }.items():
        (tmp_path / "in" / name).write_bytes(content)
    assert (
        "documents: 2, binary files skipped: 1" in command("pack", "in", "-o", "in.seq", cwd=tmp_path).stderr
    )
    assert "exists" in command("pack", "in", "-o", "in.seq", cwd=tmp_path, status=1).stderr
    assert command("cat", "in.seq", cwd=tmp_path).stdout == 'a\t"café au lait\\n"\ndeep/b\tau revoir\n'
    options = (
        "--format",
        "sequence",
        "--output-format",
        "sequence",
        "--writables",
        "Text,IntWritable",
        "--reducers",
        1,
    )
    command("run", EXAMPLES / "wordcount.py", "in.seq", "-o", "out", *options, cwd=tmp_path)
    assert command("cat", "out", cwd=tmp_path).stdout == "au\t2\ncafé\t1\nlait\t1\nrevoir\t1\n"
    assert "IntWritable" in command("cat", "out", "--header", cwd=tmp_path).stdout
    assert "in/a is not a SequenceFile" in command("cat", "in/a", cwd=tmp_path, status=1).stderr
