"""A reduce task: one partition's blocks in, the result's blocks out.

The rule: keys are reduced in order. The blocks come in input order, and so do each key's values.
"""

from collections.abc import Iterable

from minihop.job import Job, hook
from minihop.tasks.buffer import Buffer
from minihop.tasks.calls import Caller, Handful, brief
from minihop.tasks.map_task import Body, call_teardown, fill
from minihop.tasks.sorter import Sorter


def run_reduce(job: Job, blocks: Iterable[bytes], sorter: Sorter, buffer: Buffer) -> Body:
    job.setup()
    for block in blocks:
        sorter.add(Handful.of(*buffer.codec.decode(block)))
        yield 0
    reduce = Caller("reducer", hook(job, "reducer"))
    for pairs in reduce(sorter.groups(), lambda _, group: f"while reducing the key {brief.repr(group[0])}"):
        buffer.add("reducer", pairs)
        yield buffer.spill(None) if buffer.is_ripe() else 0
    yield from fill(buffer, "reducer_teardown", call_teardown("reducer_teardown", job.reducer_teardown, True))
    return buffer.spill(None)
