"""An engine across network namespaces that cannot see each other's files."""

import gzip
import io
import json
import random
import sys
import textwrap
from collections import Counter
from subprocess import PIPE

import numpy as np
import pandas as pd
import psutil
import pytest
from commands import EXAMPLES, MINIHOP
from daemons import Daemons, kill_tree
from hosts import Hosts, why_not
from jobs import until
from sklearn.cluster import KMeans

pytestmark = pytest.mark.skipif(bool(why_not()), reason=why_not() or "")

WORDS = random.Random(0).choices([f"w{number}" for number in range(500)], k=60_000)
TEXT = "".join(" ".join(WORDS[start : start + 10]) + "\n" for start in range(0, len(WORDS), 10))
POINTS = np.random.default_rng(0).normal(size=(4000, 3))


class Site:
    """The client and the jobtracker are on `home`, and each other host has a tasktracker."""

    def __init__(self, hosts, daemons):
        self.hosts, self.daemons, self.private = hosts, daemons, hosts.private
        self.home, *self.others = hosts
        daemons.start_jobtracker("--bind", self.home.address, host=self.home)
        for host in self.others:
            self.start_tracker(host)

    def start_tracker(self, host):
        self.daemons.start_tracker(host.name, "--scratch", self.private / "scratch", host=host)

    def command(self, *words, **options):
        return self.home.run(MINIHOP, *words, "--connect", self.daemons.file, **options)

    def script(self, code, shared=False):
        """Start code on the client's host, in its private folder. It has `engine`, and sets `answer`."""
        head = f"import json, os, minihop, numpy as np\nos.chdir({str(self.private)!r})\n"
        head += f"engine = minihop.connect({str(self.daemons.file)!r}, shared={shared})\n"
        self.home.path("script.py").write_text(head + textwrap.dedent(code) + "\nprint(json.dumps(answer))")
        process = psutil.Popen([*self.home, sys.executable, self.private / "script.py"], stdout=PIPE)
        self.daemons.started.append(process)
        return lambda: json.loads(process.communicate()[0])


@pytest.fixture
def site():
    with Hosts("home", "one", "two", "three") as hosts, Daemons() as daemons:
        yield Site(hosts, daemons)


@pytest.fixture(scope="module")
def lasting():
    with Hosts("home", "one", "two") as hosts, Daemons(heartbeat=0.5) as daemons:
        yield Site(hosts, daemons)


def counts_in(text):
    return {word: int(count) for word, count in map(str.split, text.splitlines())}


def test_word_count_and_k_means_through_a_killed_host_and_a_partition(site):
    one, two, three = site.others
    site.home.path("in.txt").write_text(TEXT)
    np.savetxt(site.home.path("points.csv"), POINTS, delimiter=",")
    for host in site.others:
        host.path("in.txt").write_text("the same name, and other words\n")
    answer = site.script("""
        import time
        from minihop.algorithms import KMeans

        def pause(name):
            open(name, "w").close()
            while os.path.exists(name):
                time.sleep(0.01)

        class WordCount(minihop.Job):
            def mapper(self, offset, line):
                return [(word, 1) for word in line.split()]

            def reducer(self, word, counts):
                yield word, sum(counts)

            def reducer_teardown(self):
                if not os.path.exists(self.folder + "/go"):
                    pause(self.folder + "/reducing")

        job = WordCount()
        job.folder = os.getcwd()
        counts = dict(engine.run(job, minihop.text("in.txt", split_size=20_000), reducers=6, output="out"))
        model = KMeans(5, init=np.loadtxt("points.csv", delimiter=",")[:5], max_iter=8, tol=0, engine=engine)
        points = minihop.points("points.csv", split_size=20_000)
        model.fit(points, watch=lambda it: it.number == 3 and pause("fit"))
        answer = counts, model.cluster_centers_.tolist(), model.labels_.tolist()
    """)

    def strike(killed, cut):
        gone = site.daemons.log("jobtracker").count("is gone")
        kill_tree(site.daemons.trackers[killed.name])
        site.hosts.cut_off(cut)
        return lambda: site.daemons.log("jobtracker").count("is gone") >= gone + 2

    until(lambda: all(host.path("reducing").exists() for host in site.others))
    until(strike(one, two))
    for host in site.others:
        host.path("go").touch()
        host.path("reducing").unlink()
    until(site.home.path("out/_SUCCESS").exists)
    site.hosts.heal(two)
    site.start_tracker(one)
    until(lambda: site.home.path("fit").exists() and site.daemons.log("jobtracker").count("joined") >= 5)
    noticed = strike(three, one)
    site.home.path("fit").unlink()
    until(noticed)
    site.hosts.heal(one)
    counts, centers, labels = answer()
    assert counts == Counter(WORDS)
    assert counts_in("".join(part.read_text() for part in site.home.path("out").iterdir())) == counts
    expected = KMeans(5, init=POINTS[:5], n_init=1, max_iter=8, tol=0).fit(POINTS)
    np.testing.assert_allclose(centers, expected.cluster_centers_, atol=1e-9)
    assert labels == expected.labels_.tolist()


def test_every_kind_of_input_and_a_helper_module_travel_from_the_client(lasting):
    path = lasting.home.path
    np.save(path("c.npy"), POINTS)
    np.save(path("f.npy"), np.asfortranarray(POINTS))
    pd.DataFrame(POINTS, columns=list("xyz")).to_parquet(path("p.parquet"), row_group_size=500)
    np.savetxt(text := io.BytesIO(), POINTS)
    path("t.gz").write_bytes(gzip.compress(text.getvalue()))
    path("helper.py").write_text("def scaled(points, table): return (points * table).sum(axis=0)")
    answer = lasting.script("""
        import helper

        class Sums(minihop.Job):
            def batch_mapper(self, points):
                yield None, helper.scaled(np.asarray(points), self.table.value[:3])

            def reducer(self, key, sums):
                yield key, sum(sums).tolist()

        job = Sums()
        job.table = engine.share(np.arange(1.0, 1e6))
        given = ["c.npy", "f.npy", "p.parquet", "t.gz", np.load("c.npy")]
        sources = [minihop.points(source, split_size=10_000) for source in given]
        sources.append(np.load("c.npy").tolist())
        answer = [dict(engine.run(job, source))[None] for source in sources]
    """)
    np.testing.assert_allclose(answer(), [POINTS.sum(axis=0) * [1, 2, 3]] * 6)
    until(lambda: not any(list(host.path().glob("scratch/*/table-*")) for host in lasting.others))


def test_data_on_the_tasktrackers_is_read_where_it_lies(lasting):
    one, two = lasting.others
    for host, text in [(one, "x,y\n1,10\n3,30\n"), (two, "y;x\n20;2\n"), (lasting.home, "x,y\n9,9\n")]:
        host.path("table.csv").write_text(text)
        host.path("logs").mkdir()
        host.path("logs/app.log").write_text(f"{host.name} all\n")
    count = "run", EXAMPLES / "wordcount.py"
    assert counts_in(lasting.command(*count, f"*:{lasting.private}/logs").stdout) == {
        "one": 1,
        "two": 1,
        "all": 2,
    }
    assert counts_in(lasting.command(*count, f"two:{lasting.private}/logs").stdout) == {"two": 1, "all": 1}
    found = json.loads(lasting.command("kmeans", f"*:{lasting.private}/table.csv", "-k", 1, "--json").stdout)
    assert (found["centers"], found["columns"]) == ([[2, 20]], ["x", "y"])


def test_a_path_that_is_said_to_be_shared_and_is_not_fails_by_name(lasting):
    lasting.home.path("mine.txt").write_text("words")
    words = "run", EXAMPLES / "wordcount.py", lasting.private / "mine.txt", "--shared"
    done = lasting.command(*words, check=False, stderr=PIPE)
    assert done.returncode == 1 and "this host cannot see it" in done.stderr


def test_a_full_disk_sets_its_host_aside_and_is_the_error_when_no_host_is_left(site):
    site.home.path("in.txt").write_text(TEXT * 8)
    (job := site.home.path("job.py")).write_text(
        (EXAMPLES / "wordcount.py").read_text().replace("combiner =", "_ =")
    )
    words = "run", site.private / job.name, site.private / "in.txt", "--reducers", 3, "--split-size", "1M"
    site.others[0].run("mount", "-o", "remount,size=64k", site.private)
    done = site.command(*words, stderr=PIPE)
    assert counts_in(done.stdout) == Counter(WORDS * 8)
    assert "goes on without one-" in done.stderr
    for host in site.others[1:]:
        host.run("mount", "-o", "remount,size=64k", site.private)
    done = site.command(*words, check=False, stderr=PIPE)
    assert done.returncode == 1 and "No space left on device" in done.stderr and "--scratch" in done.stderr


def test_hosts_advertise_addresses_that_their_peers_reach():
    """`home` has a second interface that leads nowhere, and every host's name resolves to 127.0.1.1."""
    with Hosts("home", "one", "two") as hosts, Daemons() as daemons:
        home, one, two = hosts
        for host in hosts:
            host.path("hosts").write_text(f"127.0.0.1 localhost\n127.0.1.1 {host.name}\n")
            host.run("mount", "--bind", hosts.private / "hosts", "/etc/hosts")
        other = "ip link add name aside0 index 1001 type veth peer name aside1 && ip link set dev aside1 up"
        home.run("sh", "-c", f"{other} && ip address add 10.9.9.1/24 dev aside0 && ip link set dev aside0 up")
        two.run("ip", "address", "add", "10.0.0.33/24", "dev", "eth0")
        daemons.start_jobtracker("--bind", "home", host=home)
        daemons.start_tracker("home", host=home)
        daemons.start_tracker("one", host=one)
        daemons.start_tracker("two", "--advertise", "10.0.0.33:7401", host=two)
        status = json.loads(one.run(MINIHOP, "status", "--json", "--connect", daemons.file).stdout)
        addresses = [tracker["address"] for tracker in status["trackers"]]
        assert addresses[1].startswith("tcp://10.0.0.2:") and addresses[2] == "tcp://10.0.0.33:7401"
        one.path("in.txt").write_text(TEXT)
        words = "run", EXAMPLES / "wordcount.py", hosts.private / "in.txt", "--reducers", 3
        done = one.run(MINIHOP, *words, "--connect", daemons.file, stderr=PIPE)
        assert (counts_in(done.stdout), done.stderr) == (Counter(WORDS), "")
