"""Requests and errors in each minute of a web log, whose lines are host, user, time, method, URL, status...

minihop run examples/weblog.py access.tsv --follow --window event:1m --lateness 10s --skip-bad 100
"""

import minihop


class Traffic(minihop.Job):
    def event_time(self, offset, line):
        return int(line.split("\t")[2])

    def mapper(self, offset, line):
        yield "requests", 1
        yield "errors", int(int(line.split("\t")[5]) >= 400)

    def reducer(self, kind, counts):
        yield kind, sum(counts)

    combiner = reducer
