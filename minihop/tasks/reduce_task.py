"""A reduce task: one partition's blocks in, the result's blocks out. In a chain, the next job's.

The rule: keys are reduced in order. The blocks come in input order, and so do each key's values.
"""

from collections.abc import Iterable

from minihop.job import Job, hook
from minihop.tasks.buffer import Buffer
from minihop.tasks.calls import Caller, Handful, brief, call_teardown
from minihop.tasks.map_task import Body, fill
from minihop.tasks.onward import Onward
from minihop.tasks.sorter import Sorter


def run_reduce(job: Job, blocks: Iterable[bytes], sorter: Sorter, onward: Onward, buffer: Buffer) -> Body:
    job.setup()
    onward.setup()
    for block in blocks:
        sorter.add(Handful.of(*buffer.codec.decode(block)))
        yield 0
    reduce = Caller("reducer", hook(job, "reducer"))
    reduced = reduce(sorter.groups(), lambda _, group: f"while reducing the key {brief.repr(group[0])}")
    for pairs in onward(reduced):
        buffer.begin_step()
        buffer.add(onward.blame("reducer"), pairs)
        yield buffer.spill(None) if buffer.is_ripe() or buffer.is_full() else 0
    last = call_teardown("reducer_teardown", job.reducer_teardown, True)
    yield from fill(buffer, "reducer_teardown", onward(last))
    yield from fill(buffer, "teardown", onward.finish())
    return buffer.spill(None)
