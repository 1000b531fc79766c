"""What a job's code can keep outside the job: in its class, in globals, in closures and in default arguments.

On a real engine each worker has its own copy of all that. In one process it must be put back by hand.
"""

import copy
import inspect
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from minihop.job import Job
from minihop.shipping.modules import names_in

_CONTAINERS = list, dict, set, deque
_PLAIN = int, float, str, type(None), *_CONTAINERS


def restorer(jobs: list[Job]) -> Callable[[], None]:
    """Return a function that makes it all as it is now."""
    steps: list[Callable[[], object]] = []
    for value, rebind in (found for job in jobs for found in _variables(type(job))):
        if isinstance(value, _PLAIN):
            steps.append(partial(rebind, value))
        if isinstance(value, _CONTAINERS):
            with suppress(Exception):  # What cannot be copied is hardly a job's memory.
                steps.append(partial(_refill, value, copy.deepcopy(value)))

    def restore() -> None:
        for step in steps:
            step()

    return restore


def memory_of(job: Job) -> str:
    """All that a job holds, in itself and outside, in a form to compare."""
    outside = [value for value, _ in _variables(type(job)) if isinstance(value, _PLAIN)]
    return repr((outside, {name: it for name, it in vars(job).items() if not callable(it)}))


def _variables(kind: type) -> Iterator[tuple[Any, Callable[[Any], object]]]:
    for base in (base for base in kind.__mro__ if base not in Job.__mro__):
        for name, member in list(vars(base).items()):
            if name == "__annotate_func__":
                continue  # Its closure holds the class's own dict, and refilling that crashes Python.
            if inspect.isfunction(member):
                names = member.__globals__.keys() & names_in(member.__code__)
                yield from (
                    (member.__globals__[it], partial(member.__globals__.__setitem__, it)) for it in names
                )
                yield from ((default, id) for default in member.__defaults__ or ())
                with suppress(ValueError):  # A cell may be empty.
                    yield from (
                        (it.cell_contents, partial(setattr, it, "cell_contents"))
                        for it in member.__closure__ or ()
                    )
            elif not name.startswith("__"):
                yield member, partial(setattr, base, name)


def _refill(container: Any, contents: Any) -> None:
    container.clear()
    if isinstance(container, list | deque):
        container.extend(copy.deepcopy(contents))
    else:
        container.update(copy.deepcopy(contents))
