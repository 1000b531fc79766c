"""Makes a job from `JOB.py[:Class]` and the `--set NAME=VALUE` options."""

import ast
import inspect
import os
import re
import runpy
import sys
import traceback
from annotationlib import Format, get_annotations
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

import click

from minihop.errors import JobError
from minihop.job import Chain, Job

_MODULE = "minihop_job"  # No worker can import it, so what it defines is pickled whole.
_QUALIFIERS = {"typing", "ClassVar", "Final", "ForwardRef", "Optional", "Union", "None"}


def load_job(target: str, settings: Sequence[str]) -> Chain:
    """After the colon come the names of jobs or chains, joined by commas. With none, the file's only chain
    is run, or else its only job."""
    path, name = (target, "") if os.path.exists(target) or ":" not in target else target.rsplit(":", 1)
    if not os.path.isfile(path):
        raise FileNotFoundError(f"the job file {path} does not exist")
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))  # As `python JOB.py` would.
    with _users_code(path):
        namespace = runpy.run_path(path, run_name=_MODULE)
        for one in namespace.keys() & name.split(","):
            namespace[one] = eval(one, namespace)  # Using a name is what does its `lazy import`.
    chosen = [_choose(namespace, path, one) for one in name.split(",")]
    values = dict(map(_split, settings))
    used: set[str] = set()
    given = [job for it in chosen for job in (it.jobs if isinstance(it, Chain) else [it])]
    chain = Chain([_configure(job, path, values, used) for job in given])
    if unused := [setting for setting in values if setting not in used]:
        raise JobError(f"--set {unused[0]}: {chain.name} has no such attribute")
    return chain


def _configure(given: type[Job] | Job, path: str, settings: dict[str, str], used: set[str]) -> Job:
    """Make the job if it is a class, and give it those of the settings that it knows."""
    kind = given if isinstance(given, type) else type(given)
    parameters = (
        dict(inspect.signature(kind, annotation_format=Format.STRING).parameters) if given is kind else {}
    )
    values = settings.copy()
    hints = {
        name: hint
        for base in kind.__mro__[::-1]
        for name, hint in get_annotations(base, format=Format.STRING).items()
    }
    hints |= {name: it.annotation for name, it in parameters.items() if it.annotation is not it.empty}
    arguments = {
        name: _parse(values.pop(name), parameters[name].default, hints.get(name))
        for name in parameters.keys() & values.keys()
    }
    for name, parameter in parameters.items():
        variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if parameter.default is parameter.empty and name not in arguments and not variadic:
            raise JobError(f"{kind.__name__} needs --set {name}=VALUE")
    with _users_code(path):
        job = given(**arguments) if isinstance(given, type) else given
    used.update(arguments)
    for name, text in values.items():
        if hasattr(job, name) or name in hints or _mentions(path, name):
            setattr(job, name, _parse(text, getattr(job, name, None), hints.get(name)))
            used.add(name)
    return job


def _choose(namespace: dict[str, Any], path: str, name: str) -> type[Job] | Chain:
    jobs = {
        name: kind
        for name, kind in namespace.items()
        if isinstance(kind, type) and issubclass(kind, Job) and kind is not Job
    }
    chains = {name: it for name, it in namespace.items() if isinstance(it, Chain)}
    if name in jobs or name in chains:
        return jobs.get(name) or chains[name]
    if len(chains) == 1 and not name:
        return chains.popitem()[1]
    defined = {kind for kind in jobs.values() if kind.__module__ == _MODULE} or set(jobs.values())
    if len(defined) == 1 and not name:
        return defined.pop()
    if not jobs:
        raise JobError(f"{path} defines no subclass of minihop.Job")
    raise JobError(f"say which job to run: {' or '.join(f'{path}:{name}' for name in [*jobs, *chains])}")


def _split(setting: str) -> tuple[str, str]:
    name, equals, text = setting.partition("=")
    if not equals or not name.isidentifier():
        raise click.BadParameter(f"{setting} is not NAME=VALUE", param_hint="--set")
    return name, text


def _parse(text: str, default: Any, hint: str | None) -> Any:
    """Read a value as a Python literal, unless it replaces a str or is annotated as one. What is no
    literal is a str."""
    words = set(re.findall(r"\w+", hint or ""))
    if isinstance(default, str) or words - _QUALIFIERS == {"str"}:
        return text
    try:
        return ast.literal_eval(text.capitalize() if text.lower() in ("true", "false") else text)
    except SyntaxError, ValueError:
        if isinstance(default, int | float):
            raise click.BadParameter(
                f"{text} is not a {type(default).__name__}", param_hint="--set"
            ) from None
        return text


def _mentions(path: str, name: str) -> bool:
    with open(path, "rb") as file:
        return re.search(rb"\bself\.%b\b" % name.encode(), file.read()) is not None


@contextmanager
def _users_code(path: str) -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):
            yield
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != path:
            frames = frames.tb_next
        story = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
        raise JobError(f"{path} could not be loaded:\n{story}") from None
