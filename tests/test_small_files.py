"""Tables in hundreds of files, most of which are examined by the workers, and whose batches may be joined."""

import gzip

import numpy as np
import pytest

import minihop
from minihop.algorithms import KMeans

FILES = 300
POINTS = np.random.default_rng(1).integers(1, 999, (FILES, 3, 2)) + 0.5


@pytest.fixture
def folder(tmp_path):
    """Each third file is as a German spreadsheet saves it, and has its columns the other way round."""
    for number, rows in enumerate(POINTS):
        text = "x,y\n" + "".join(f"{x},{y}\n" for x, y in rows)
        if number % 3 == 2:
            text = "Y;X\r\n" + "".join(f"{y};{x}\r\n".replace(".", ",") for x, y in rows)
        (tmp_path / f"{number:03}.csv").write_text(text, newline="")
    return tmp_path


class Batches(minihop.Job):
    def batch_mapper(self, points):
        yield self.context.path, (points, self.context.locate(len(points) - 1))


class Records(minihop.Job):
    def mapper(self, key, record):
        yield key, list(record.values() if isinstance(record, dict) else record)


def test_each_file_is_read_in_its_own_form_and_keeps_its_path(engine, folder):
    found = list(engine.run(Batches(), engine.cache(minihop.points(folder))))
    assert [path for path, _ in found] == sorted(map(str, folder.iterdir()))
    assert np.array_equal([points for _, (points, _) in found], POINTS)
    rows = engine.run(Records(), minihop.rows(folder, columns="x,y", types={"x": float, "y": float}))
    assert [row for _, row in rows] == POINTS.reshape(-1, 2).tolist()


def test_joined_batches_have_the_same_records(engine, folder):
    joined = engine.cache(minihop.points(folder), join=True)
    batches = [batch for _, batch in engine.run(Batches(), joined)]
    assert len(batches) <= 2
    assert batches[-1][1] == f"{folder}/299.csv, line 4"
    assert list(engine.run(Records(), joined)) == list(engine.run(Records(), minihop.points(folder)))


def test_weighted_and_plain_files_may_be_joined(inline, tmp_path):
    for name, text in {"a": "0 0\n", "b": "8 8 m3\n", "c": "0 0\n", "d": "4 4 m2 m8 8 m40 40\n"}.items():
        (tmp_path / name).write_text(text)
    model = KMeans(1, engine=inline).fit(minihop.points(tmp_path, split_size=1000))
    assert model.cluster_centers_[0] == pytest.approx([32 / 7, 32 / 7])
    assert model.ssq_ == pytest.approx(2 * (192 + 40 - 32**2 / 7))


def test_a_skipped_row_keeps_its_place_among_joined_files(engine, folder):
    for name in ("150.csv", "153.csv", "270.csv"):
        header, first, _, last = (folder / name).read_text().splitlines()
        (folder / name).write_text(f"{header}\n{first}\n1.5,\n{last}\n")
    model = KMeans(2, skip_bad=3, engine=engine).fit(minihop.points(folder))
    assert np.flatnonzero(model.labels_ < 0).tolist() == [451, 460, 811]
    assert "153.csv, line 3: column y is empty" in model.skipped_[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,z\n1.5,2.5,3.5\n", "280.csv has 3 coordinates but .*000.csv has 2"),
        ("x,z\n1.5,2.5\n", "280.csv has no column 'y'"),
        ("x,y\n" + "1.5,2.5\n" * 10 + "15,25\n", "280.csv, line 12: this looks like a row of totals"),
    ],
)
def test_a_late_file_is_checked_like_the_first(engine, folder, text, message):
    (folder / "280.csv").write_text(text)
    with pytest.raises(minihop.JobFailed, match=message):
        engine.run(Batches(), minihop.points(folder))


def test_files_that_unpack_to_much_are_not_joined(inline, tmp_path):
    for number in range(4):
        (tmp_path / f"{number}.csv.gz").write_bytes(gzip.compress(b"x,y\n" + b"1.5,2.5\n" * 100_000))
    joined = inline.cache(minihop.points(tmp_path), join=True)
    assert [len(points) for _, (points, _) in inline.run(Batches(), joined)] == [100_000] * 4


def test_blank_files_do_not_leave_the_dimension_open(inline, tmp_path):
    for number, text in enumerate(["\n"] * 100 + ["1.5,2.5\n", "1.5,2.5,3.5\n"]):
        (tmp_path / f"{number:03}.csv").write_text(text)
    with pytest.raises(minihop.JobFailed, match=r"101\.csv has 3 coordinates"):
        inline.run(Batches(), minihop.points(tmp_path, header=False, split_size=12))
