"""Refuses a job that cannot be what its author meant, before any work is done."""

import ast
import difflib
import inspect
from annotationlib import Format
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

from minihop.errors import JobError
from minihop.job import Chain, Job, emits_in_teardown, hook
from minihop.shipping.modules import names_in

_ARGUMENTS = {
    "mapper": ("key", "value"),
    "batch_mapper": ("batch",),
    "combiner": ("key", "values"),
    "reducer": ("key", "values"),
    "partitioner": ("key", "n"),
    "sort_key": ("key",),
    "value_sort_key": ("value",),
    "event_time": ("key", "value"),
    "setup": (),
    "teardown": (),
    "reducer_teardown": (),
}
# What Hadoop and mrjob call them, where that is no near miss.
_ELSEWHERE = {
    "map": "mapper",
    "cleanup": "teardown",
    "mapper_init": "setup",
    "mapper_final": "teardown",
    "reducer_init": "setup",
    "reducer_final": "reducer_teardown",
}
_YIELDING = ("mapper", "batch_mapper", "combiner", "reducer", "teardown", "reducer_teardown")
_COLLECTING = {"list", "tuple", "sorted", "zip", "map", "enumerate", "items", "most_common"}


def check_job(job: Job) -> None:
    if isinstance(job, type) and issubclass(job, Job):
        raise JobError(f"pass an instance, {job.__name__}(), and not the class")
    if not isinstance(job, Job):
        raise JobError(f"{job!r} is not a minihop.Job")
    name = type(job).__name__
    kind: type = type(job)
    _check_spelling(kind)
    _check_returns(kind)
    if bool(hook(job, "mapper")) == bool(hook(job, "batch_mapper")):
        raise JobError(f"{name} needs one of mapper(self, key, value) and batch_mapper(self, batch)")
    for method, arguments in _ARGUMENTS.items():
        function = hook(job, method)
        if function is None or getattr(function, "__func__", None) is getattr(Job, method, False):
            continue
        if method in ("combiner", "partitioner", "sort_key", "value_sort_key") and not hook(job, "reducer"):
            raise JobError(f"{name} has a {method} but no reducer, so it would never be used")
        try:
            inspect.signature(function, follow_wrapped=False, annotation_format=Format.STRING).bind(
                *arguments
            )
        except TypeError:
            raise JobError(f"{name}.{method} should take ({', '.join(('self', *arguments))})") from None
        except ValueError:
            pass  # A built-in, such as `sort_key = str`, may not tell what it takes.
    if inspect.isgeneratorfunction(job.setup):
        raise JobError(f"{name}.setup yields, but only teardown may")


@lru_cache(64)
def _check_spelling(kind: type) -> None:
    """A misspelt reducer would quietly make a map-only job. A helper is told apart by being used."""
    members = {name: member for base in kind.__mro__[::-1] for name, member in vars(base).items()}
    methods = {name: member for name, member in members.items() if inspect.isfunction(member)}
    used = {name for method in methods.values() for name in names_in(inspect.unwrap(method).__code__)}
    missing = [name for name in _ARGUMENTS if members.get(name) is getattr(Job, name, None)]
    for name in methods.keys() - _ARGUMENTS.keys() - used:
        meant = difflib.get_close_matches(_ELSEWHERE.get(name, name.lower()), _ARGUMENTS, 1, 0.8)
        if meant and meant[0] in missing and not name.startswith("_"):
            raise JobError(f"{kind.__name__} defines {name}, which nothing calls; did you mean {meant[0]}?")


@lru_cache(64)
def _check_returns(kind: type) -> None:
    """Python drops what a generator returns. Only what is plainly a collection is held against a method."""
    for name in filter(lambda name: _is_generator(kind, name), _YIELDING):
        try:
            source = inspect.getsource(getattr(kind, name))
            tree = ast.parse(f"if True:\n{source}" if source[0].isspace() else source)
        except OSError, SyntaxError, TypeError:
            continue  # It was typed at a prompt, say.
        method = next((node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)), tree)
        nodes = list(_own_nodes(method))
        collections = {
            ast.unparse(target)
            for node in nodes
            if isinstance(node, ast.Assign | ast.AnnAssign)
            if isinstance(node.value, ast.List) or _is_collection(node.value, kind, ())
            for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
        }
        for node in nodes:
            if isinstance(node, ast.Return) and _is_collection(node.value, kind, collections):
                raise JobError(
                    f"{kind.__name__}.{name} yields, so the pairs in `{ast.unparse(node)}` would be lost; "
                    "yield them, and then `return`"
                )


def _is_generator(kind: type, name: str) -> bool:
    method: Any = getattr(kind, name, None)
    return inspect.isgeneratorfunction(inspect.unwrap(method))


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
            yield child
            yield from _own_nodes(child)


def _is_collection(value: ast.expr | None, kind: type, variables: Collection[str]) -> bool:
    match value:
        case ast.List([_, *_]) | ast.Tuple([_, *_]) | ast.ListComp() | ast.GeneratorExp():
            return True
        case ast.Name(name):
            return name in variables
        case ast.IfExp(_, this, that):
            return _is_collection(this, kind, variables) or _is_collection(that, kind, variables)
        case ast.Call(ast.Attribute(ast.Name("self") | ast.Call(ast.Name("super")), name)):
            return _is_generator(kind, name)
        case ast.Call(ast.Name(name), [_, *_]) | ast.Call(ast.Attribute(_, name)):
            return name in _COLLECTING
    return False


def may_be_sampled(chain: Chain) -> bool:
    """Whether the result is the same however the input is cut and dealt, as far as the jobs' code shows."""
    shuffles = chain.shuffles()
    for job in chain.jobs[: shuffles[0] + 1] if shuffles else ():
        kind: type = type(job)
        if hook(job, "batch_mapper") or emits_in_teardown(job) or _knows_its_piece(kind):
            return False
    return bool(shuffles)


@lru_cache(64)
def _knows_its_piece(kind: type) -> bool:
    methods = (
        member for base in kind.__mro__ for member in vars(base).values() if inspect.isfunction(member)
    )
    return any({"rng", "position"} & set(names_in(inspect.unwrap(method).__code__)) for method in methods)
