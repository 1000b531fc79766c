"""Inputs and outputs at URLs, against a real S3-compatible server on loopback."""

import functools
import gzip
import http.server
import io
import itertools
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from collections import Counter
from contextlib import ExitStack, suppress

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from commands import EXAMPLES
from commands import minihop as command
from daemons import Daemons, kill_tree
from jobs import Copy, WordCount, until
from reading import SITE, batches, records

import minihop
from minihop.data.output import Output

KEY, SECRET = "fake-key", "fake-secret"
LINES = [f"line {number} {'x' * (number % 300)}" for number in range(20_000)]  # Too many to fetch whole.
TEXT = "".join(f"{line}\n" for line in LINES).encode()
POINTS = np.random.default_rng(0).random((60_000, 3))


def free_ports(count):
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


def start_seaweed(folder):
    """Return the server's process and its S3 port. Only "admin" may create buckets."""
    users = [("admin", "admin", ["Admin"]), ("user", KEY, ["Read", "Write", "List"])]
    identities = [
        {"name": name, "credentials": [{"accessKey": key, "secretKey": SECRET}], "actions": actions}
        for name, key, actions in users
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    options = ports | {
        **dict.fromkeys(["ip", "ip.bind", "s3.ip.bind"], "127.0.0.1"),
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 1000,
        "volume.minFreeSpace": 0,
        "s3.port.iceberg": 0,
        "s3.config": "s3.json",
        "s3.localSocket": "s3.sock",
        "filer.localSocket": "filer.sock",
        "dir": ".",
    }
    with open(folder / "log", "wb") as log:
        arguments = ["weed", "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
        return psutil.Popen(arguments, cwd=folder, stdout=log, stderr=log), ports["s3.port"]


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """The administrator's view of the server. minihop finds the user's in the environment."""
    if not shutil.which("weed"):
        pytest.skip("an S3 server is needed: put seaweedfs' `weed` on PATH, as .ci/run does")
    s3fs = pytest.importorskip("s3fs")
    server, port = start_seaweed(folder := tmp_path_factory.mktemp("seaweed"))

    def is_listening():
        assert server.poll() is None, (folder / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    environment = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }
    try:
        with pytest.MonkeyPatch.context() as patch:
            for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
                patch.delenv(name)
            for name, value in environment.items():
                patch.setenv(name, value)
            s3fs.S3FileSystem.clear_instance_cache()
            until(is_listening)
            assert {found.laddr.ip for found in server.net_connections()} == {"127.0.0.1"}
            store = s3fs.S3FileSystem(key="admin", secret=SECRET, use_listings_cache=False)
            store.mkdir("bucket")
            yield store
    finally:
        kill_tree(server)
        for path in re.findall(r"listening on Unix socket (\S+)", (folder / "log").read_text()):
            (folder / path).unlink(missing_ok=True)


@pytest.fixture
def top(s3):
    """An empty folder."""
    return f"s3://bucket/{os.urandom(4).hex()}"


@pytest.fixture
def requests(s3, monkeypatch):
    """Lists the requests that minihop makes in this process. `before` is called ahead of each."""
    made, call = Requests(), type(s3)._call_s3

    async def counted(store, method, *arguments, **options):
        if store is not s3:
            made.before(method)
            made.append(method)
        return await call(store, method, *arguments, **options)

    monkeypatch.setattr(type(s3), "_call_s3", counted)
    return made


class Requests(list):
    def before(self, method):
        pass


def contents(s3, url):
    prefix = url.removeprefix("s3://") + "/"
    return {name.removeprefix(prefix): s3.cat_file(name) for name in s3.find(url)}


def lines_of(source):
    return [line for _, line in records(source)]


# ---- Inputs


@pytest.mark.parametrize("count", [50, len(LINES)])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_text_is_the_same_lines_however_it_is_cut(s3, top, pack, count):
    s3.pipe_file(f"{top}/text", pack(data := "\n".join(LINES[:count]).encode()))
    assert lines_of(minihop.text(f"{top}/text", split_size=len(data) // 7)) == LINES[:count]


@pytest.mark.parametrize("count", [50, len(POINTS)])
@pytest.mark.parametrize("kind", ["csv", "parquet", "npy", "npy by column", "npy.gz"])
def test_points_come_back_from_every_format(s3, top, kind, count):
    points, file = POINTS[:count], io.BytesIO()
    if kind == "csv":
        np.savetxt(file, points, delimiter=",", header="a,b,c", comments="")
    elif kind == "parquet":
        pq.write_table(pa.table(list(points.T), list("abc")), file, row_group_size=count // 5)
    else:
        np.save(file, np.asfortranarray(points) if "column" in kind else points)
    s3.pipe_file(f"{top}/points", data := (gzip.compress if "gz" in kind else bytes)(file.getvalue()))
    found = batches(minihop.points(f"{top}/points", split_size=len(data) // 3))
    assert len(found) > 1
    assert (np.vstack([batch.data() for batch in found]) == points).all()


def test_files_folders_and_globs_are_found_as_on_disk(s3, top, tmp_path):
    names = ["d/a.txt", "d/b c.txt", "d/e1.txt", "d/e[1].txt", "d/sub/f+%20é.log", "d[2]/g.txt", "d2/h.txt"]
    for name in [*names, "d/_SUCCESS", "d/.hidden/i.txt"]:
        s3.pipe_file(f"{top}/{name}", name.encode())
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    s3.call_s3("put_object", Bucket="bucket", Key=f"{top.rpartition('/')[2]}/d/")  # As a web console does.
    assert lines_of(minihop.text(f"{top}/d")) == names[:5]
    for path in [
        *names,
        "",
        "d/",
        "d[2]",
        "d/*",
        "d/*.txt",
        "d/e[0-9].txt",
        "d?",
        "**/*.txt",
        "d/**",
        "d/_*",
    ]:
        on_disk = lines_of(minihop.text(f"{tmp_path}/{path}"))
        assert lines_of(minihop.text(f"{top}/{path}")) == on_disk, path
        assert lines_of(minihop.text(f"file://{tmp_path}/{path}")) == on_disk, path


def test_a_piece_and_a_small_file_each_take_a_few_requests(s3, top, requests):
    s3.pipe({f"{top}/large": TEXT} | {f"{top}/small/{n}.csv": b"a,b\n1,2\n" for n in range(20)})
    splits = minihop.text(f"{top}/large", split_size=len(TEXT) // 5).splits(SITE)
    assert len(requests) <= 5
    for (piece,) in splits:
        requests.clear()
        list(piece.batches(0))
        assert len(requests) <= 6
    for read, each in [(minihop.text, 3), (minihop.rows, 5)]:
        requests.clear()
        batches(read(f"{top}/small"))
        assert len(requests) <= 3 + 20 * each


def test_an_object_that_was_uploaded_in_parts_is_not_taken_for_changed(s3, top):
    with s3.open(f"{top}/large", "wb", block_size=5 << 20) as file:
        file.write(TEXT * 2)
    assert lines_of(minihop.text(top)) == LINES * 2


@pytest.mark.parametrize("data", [b"a\nb\n", TEXT], ids=["small", "large"])
@pytest.mark.parametrize(
    "change", [bytes.upper, lambda data: data[:1], None], ids=["edited", "cut", "removed"]
)
def test_an_object_that_changes_in_mid_job_fails_it(s3, top, inline, data, change):
    class Changes(minihop.Job):
        def mapper(self, offset, line):
            if offset == 0 and self.context.position == 0:
                s3.pipe_file(f"{top}/2", change(data)) if change else s3.rm_file(f"{top}/2")

    s3.pipe({f"{top}/1": b"first\n", f"{top}/2": data})
    with pytest.raises(minihop.JobFailed, match=f"{top}/2 {'changed' if change else 'was removed'}"):
        inline.run(Changes(), minihop.text(top, split_size=1 << 30))


# ---- Mistakes


@pytest.mark.parametrize("url", ["s3://bucket/no-key", "s3://bucket/no/*.txt", "s3://no-bucket/key"])
def test_a_missing_input_is_named(s3, inline, url):
    with pytest.raises(FileNotFoundError) as caught:
        inline.submit(Copy(), minihop.text(url))
    assert str(caught.value) == f"the input {url} does not exist"


def test_an_output_needs_a_bucket_and_a_folder_in_it(s3, inline, requests):
    with pytest.raises(OSError, match=r"s3://no-bucket/out: .*check the URL"):
        inline.submit(Copy(), ["a"], output="s3://no-bucket/out")
    assert "create_bucket" not in requests
    with pytest.raises(minihop.InputError, match="is a whole bucket"):
        inline.submit(Copy(), ["a"], output="s3://bucket/")


def test_wrong_credentials_are_not_taken_for_a_missing_file(s3, top):
    s3.pipe_file(f"{top}/a", b"a")
    env = os.environ | {"AWS_SECRET_ACCESS_KEY": "wrong"}
    said = command("run", EXAMPLES / "wordcount.py", f"{top}/a", "--workers", 1, env=env, status=1).stderr
    assert said == (
        f"Error: {top}/a: The request signature we calculated does not match the signature you provided. "
        "Check your key and signing method. (check the URL, and this host's credentials)\n"
    )


def test_without_s3fs_the_extra_is_named():
    script = "import sys; sys.modules['s3fs'] = None; from minihop.data import urls; urls.locate('s3://a/b')"
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert said.endswith("s3://a/b needs a package that this host lacks: pip install s3fs\n")


@pytest.mark.parametrize(
    "url",
    [
        "s3://me:hush/hush@bucket/a",
        "s3://me:hush@bucket",
        "ftp://me:hush@127.0.0.1/a",
        "http://hush@127.0.0.1/a",
    ],
)
def test_a_url_with_a_password_is_refused_and_not_printed(inline, url):
    for source, output in [(minihop.text(url), None), (["a"], url)]:
        with pytest.raises(minihop.InputError, match=r"://\*\*\*@.* holds credentials") as caught:
            inline.submit(Copy(), source, output=output)
        assert "hush" not in str(caught.value)


def test_a_signed_address_is_read_and_its_signature_is_not_printed(inline, tmp_path):
    pytest.importorskip("aiohttp")
    (tmp_path / "t.csv").write_text("a,b\n1,2\n3,x\n")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, ExitStack() as stack:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        stack.callback(server.shutdown)
        for name, said in [("t.csv", "t.csv, line 3"), ("none.csv", "none.csv does not exist")]:
            url = f"http://127.0.0.1:{server.server_port}/{name}?signature=hush"
            with pytest.raises((minihop.JobFailed, OSError), match=said) as caught:
                inline.run(Copy(), minihop.points(url))
            assert "hush" not in str(caught.value)


# ---- Outputs


def test_an_output_is_replaced_only_if_asked_only_if_ours_and_only_on_success(s3, top, inline):
    out = f"{top}/my [out]"
    inline.run(WordCount(), ["a b c d"], output=out, reducers=3)
    first = contents(s3, top)
    assert list(first) == [f"my [out]/{name}" for name in ["_SUCCESS", *(f"part-0000{n}" for n in range(3))]]
    assert sorted(lines_of(minihop.text(out))) == ["a\t1", "b\t1", "c\t1", "d\t1"]
    with pytest.raises(FileExistsError, match="--overwrite"):
        inline.submit(Copy(), ["e"], output=out)
    with pytest.raises(minihop.InputError, match="is in the output"):
        inline.submit(Copy(), minihop.text(out), output=out, overwrite=True)
    with pytest.raises(minihop.JobFailed):
        inline.run(WordCount(), ["e", 1], output=out, overwrite=True)
    assert contents(s3, top) == first
    inline.run(WordCount(), ["e"], output=out + "/", overwrite=True, reducers=1)
    assert list(contents(s3, top)) == ["my [out]/_SUCCESS", "my [out]/part-00000"]
    assert lines_of(minihop.text(out)) == ["e\t1"]
    s3.pipe_file(f"{out}/thesis.tex", b"mine")
    with pytest.raises(FileExistsError, match="not just what an earlier run wrote"):
        inline.submit(Copy(), ["f"], output=out, overwrite=True)


def test_an_attempt_that_fails_after_writing_much_leaves_nothing(s3, top):
    with pytest.raises(ZeroDivisionError), Output.at(f"{top}/out", overwrite=False).part("map-0.0") as file:
        file.write(TEXT * 3)
        assert s3.list_multipart_uploads("bucket")
        raise ZeroDivisionError
    assert contents(s3, top) == {}
    assert not s3.list_multipart_uploads("bucket")


def staged(url, *parts):
    (output := Output.at(url, overwrite=True)).stage()
    for number, data in enumerate(parts):
        with output.part(f"reduce-{number}.0") as file:
            file.write(data)
    return functools.partial(output.publish, [f"reduce-{number}.0" for number in range(len(parts))])


def test_publishing_may_be_cut_short_at_any_write_and_done_again(s3, top, requests):
    def parts_of(folder):
        return [data for name, data in folder.items() if name != "_SUCCESS"]

    def lose_the_network(method):
        if not method.startswith(("head", "get", "list")) and next(writes) >= allowed:
            raise ConnectionError

    old, new = [b"old 0", b"old 1", b"old 2"], [b"new 0", b""]
    for allowed in itertools.count():
        staged(f"{top}/out", *old)()
        publish, writes = staged(f"{top}/out", *new), itertools.count()
        requests.before = lose_the_network
        with suppress(OSError):
            publish()
        del requests.before
        seen = contents(s3, f"{top}/out")
        assert "_SUCCESS" not in seen or parts_of(seen) in (old, new)
        publish()
        assert list(contents(s3, top)) == ["out/_SUCCESS", "out/part-00000", "out/part-00001"]
        assert parts_of(contents(s3, f"{top}/out")) == new
        if next(writes) <= allowed:
            break
    assert allowed > 6


def test_an_earlier_runs_success_is_not_taken_for_ours(s3, top):
    staged(f"{top}/out", b"old")()
    publish = staged(f"{top}/out", b"new")
    s3.rm([name for name in s3.find(top) if "/." in name])
    with pytest.raises(FileNotFoundError, match="part files are gone"):
        publish()
    assert lines_of(minihop.text(f"{top}/out")) == ["old"]


def test_a_file_url_is_an_input_and_an_output(engine, tmp_path):
    (tmp_path / "in [1].txt").write_text("a b a\n")
    source, out = minihop.text(f"file://{tmp_path}/in [1].txt"), f"file://{tmp_path}/new/[out]"
    for reducers in (3, 1):
        engine.run(WordCount(), source, output=out, overwrite=True, reducers=reducers)
    with pytest.raises(minihop.JobFailed):
        engine.run(WordCount(), [1], output=out, overwrite=True)
    with pytest.raises(minihop.InputError, match="is in the output"):
        engine.submit(Copy(), minihop.text(out), output=out, overwrite=True)
    assert os.listdir(tmp_path / "new") == ["[out]"]
    assert sorted(os.listdir(tmp_path / "new/[out]")) == ["_SUCCESS", "part-00000"]
    assert lines_of(minihop.text(out)) == ["a\t2", "b\t1"]


def test_a_detached_job_goes_from_s3_to_s3_and_is_picked_up_by_its_id(s3, top):
    s3.pipe({f"{top}/in/a": TEXT, f"{top}/in/b.gz": gzip.compress(b"line\n")})
    with Daemons(heartbeat=2) as daemons:
        daemons.start_jobtracker()
        connect = "--connect", daemons.file
        arguments = EXAMPLES / "wordcount.py", f"{top}/in", "-o", f"{top}/out", "--detach"
        job = command("run", *arguments, *connect).stdout.strip()
        daemons.start_tracker("one")  # Only now, so that all the work is done with the client gone.
        until(lambda: s3.exists(f"{top}/out/_SUCCESS"))
        assert f"Wrote {top}/out" in command("attach", job, *connect).stderr
        with daemons.connect() as engine, pytest.raises(minihop.JobFailed):
            engine.run(WordCount(), ["fine", 1], output=f"{top}/failed")
        until(lambda: all("/out/" in name or "/in/" in name for name in s3.find(top)))
    counts = Counter([*TEXT.decode().split(), "line"])
    assert sorted(lines_of(minihop.text(f"{top}/out"))) == sorted(f"{w}\t{n}" for w, n in counts.items())
