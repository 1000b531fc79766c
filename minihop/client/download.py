"""Fetches one answer from the tasktrackers, a few megabytes at a time: its pairs, or its part files."""

import itertools
from collections.abc import Callable, Generator

from minihop.data.output import Output
from minihop.data.spool import Spool
from minihop.protocol.messages import Answer, Blocks, Fetch
from minihop.protocol.work import Cut

_RESULT_IN_MEMORY = 64 << 20
_SNAPSHOT_IN_MEMORY = 1 << 20

_tickets = itertools.count()

_Steps = Generator[tuple[str, Fetch], Blocks]


class Download:
    """`asking` is the request that is under way, with its tasktracker, and None at the end."""

    def __init__(self, answer: Answer, output: Output | None = None) -> None:
        self.answer = answer
        self.blocks = Spool(_RESULT_IN_MEMORY if answer.final else _SNAPSHOT_IN_MEMORY)
        self._steps = _parts(answer, output) if output else _pairs(answer, self.blocks)
        self.asking = next(self._steps, None)

    def take(self, reply: Blocks) -> None:
        try:
            self.asking = self._steps.send(reply)
        except StopIteration:
            self.asking = None


def _pairs(answer: Answer, blocks: Spool) -> _Steps:
    for tracker, cut in answer.places or ():
        yield from _fetch(answer.job, tracker, cut, False, blocks.append)


def _parts(answer: Answer, output: Output) -> _Steps:
    attempts = []
    for tracker, cut in answer.places or ():
        for attempt, spills in cut.items():
            attempts.append(attempt)
            with output.part(attempt) as part:
                yield from _fetch(answer.job, tracker, {attempt: spills}, True, part.write)
    output.publish(attempts)


def _fetch(job: str, tracker: str, cut: Cut, text: bool, keep: Callable[[bytes], object]) -> _Steps:
    start, more = 0, True
    while more:
        reply = yield tracker, Fetch(job, next(_tickets), cut, text, start)
        for block in reply.blocks or ():
            keep(block)
            start += 1
        more = reply.more
