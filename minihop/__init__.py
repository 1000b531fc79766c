"""MapReduce that answers while it is still running.

class WordCount(minihop.Job):
    def mapper(self, key, line):
        for word in line.split():
            yield word, 1

    def reducer(self, word, counts):
        yield word, sum(counts)

counts = dict(minihop.run(WordCount(), minihop.text("books/")))
"""

from minihop.client.engine import Engine
from minihop.client.plan import Cached
from minihop.client.result import Result
from minihop.client.run import Run
from minihop.errors import InputError, JobCancelled, JobError, JobFailed, MinihopError
from minihop.inputs.base import Source
from minihop.inputs.items import Input, items
from minihop.inputs.points import points
from minihop.inputs.rows import rows
from minihop.inputs.text import text
from minihop.job import Context, Job
from minihop.machines.messages import Event
from minihop.runtime.inline import inline
from minihop.runtime.local import local, run
from minihop.shipping.shared import Shared

__all__ = [
    "Cached",
    "Context",
    "Engine",
    "Event",
    "Input",
    "InputError",
    "Job",
    "JobCancelled",
    "JobError",
    "JobFailed",
    "MinihopError",
    "Result",
    "Run",
    "Shared",
    "Source",
    "inline",
    "items",
    "local",
    "points",
    "rows",
    "run",
    "text",
]
