"""The monitor of the Hadoop Online Prototype: it names a host whose load stands out from the others'.

python examples/monitor.py connection.json
"""

import os
import statistics
import sys
import time

import minihop

RECENT = 20  # Seconds.


class Load(minihop.Stream):
    def read(self, position):
        return [time.time()], [os.getloadavg()[0]], None


class Outliers(minihop.Job):
    """A host's recent mean is held against all that the other hosts did in the window."""

    def mapper(self, key, load):
        host, moment = key
        yield None, (host, moment, load)

    def reducer(self, key, samples):
        since = max(moment for _, moment, _ in samples) - RECENT
        for host in sorted({host for host, moment, _ in samples if moment > since}):
            recent = statistics.fmean(load for who, moment, load in samples if who == host and moment > since)
            others = [load for who, _, load in samples if who != host]
            if len(others) > 1 and recent > statistics.fmean(others) + 2 * statistics.stdev(others):
                yield host, recent


if __name__ == "__main__":
    with minihop.connect(sys.argv[1]) as engine:
        for window in engine.stream(Outliers(), minihop.everywhere(Load()), "clock:120s", slide="10s"):
            for host, load in window:
                print(f"{host} stands out, with a load of {load:.1f}", flush=True)
