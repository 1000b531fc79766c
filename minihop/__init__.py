"""MapReduce that answers while it is still running.

class WordCount(minihop.Job):
    def mapper(self, key, line):
        for word in line.split():
            yield word, 1

    def reducer(self, word, counts):
        yield word, sum(counts)

counts = dict(minihop.run(WordCount(), minihop.text("books/")))
"""

# Every process of an engine imports this package, and needs a different part of it. Importing each
# name when it is first used takes a third off the time to start.
lazy from minihop import testing
lazy from minihop.client.connected import ConnectedEngine
lazy from minihop.client.continuous.query import Window
lazy from minihop.client.engine import Engine
lazy from minihop.client.everywhere import everywhere
lazy from minihop.client.plan import Cached
lazy from minihop.client.portions import Portion
lazy from minihop.client.result import Result
lazy from minihop.client.run import Run
lazy from minihop.errors import InputError, JobCancelled, JobError, JobFailed, MinihopError
lazy from minihop.hadoop.writer import SequenceFormat
lazy from minihop.inputs.base import Source
lazy from minihop.inputs.documents.source import documents
lazy from minihop.inputs.items import Input, items
lazy from minihop.inputs.points import points
lazy from minihop.inputs.rows import rows
lazy from minihop.inputs.sequences import sequence_files
lazy from minihop.inputs.streams.base import Stream
lazy from minihop.inputs.streams.follow import follow
lazy from minihop.inputs.text import text
lazy from minihop.job import Chain, Context, Job, chain
lazy from minihop.onspark.engine import spark
lazy from minihop.protocol.messages import Event
lazy from minihop.runtime.connect import connect
lazy from minihop.runtime.inline import inline
lazy from minihop.runtime.local import local, run
lazy from minihop.shipping.shared import Shared

__all__ = [
    "Cached",
    "Chain",
    "ConnectedEngine",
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
    "Portion",
    "Result",
    "Run",
    "SequenceFormat",
    "Shared",
    "Source",
    "Stream",
    "Window",
    "chain",
    "connect",
    "documents",
    "everywhere",
    "follow",
    "inline",
    "items",
    "local",
    "points",
    "rows",
    "run",
    "sequence_files",
    "spark",
    "testing",
    "text",
]
