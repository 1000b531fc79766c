"""Ships the user's own modules as source. Installed packages are expected on every host.

The rule: a task imports the source that was on the client's disk when its job was submitted.
"""

import dis
import functools
import importlib.machinery
import importlib.util
import linecache
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from types import CodeType, FunctionType, LazyImportType, ModuleType

_IMPORT_NAME = dis.opmap["IMPORT_NAME"]


@dataclass(frozen=True)
class Module:
    name: str
    path: str  # On the client. Tracebacks show it, and files beside it are found on the client's host.
    source: bytes


def collect(names: Iterable[str]) -> list[Module]:
    """Read those of the modules that are the user's own, and all of their own that they import."""
    modules: list[Module] = []
    seen = {"__main__", "minihop", *sys.stdlib_module_names}
    waiting = list(names)
    while waiting:
        name = waiting.pop().partition(".")[0]
        if name and name not in seen:
            seen.add(name)
            for module in _own_modules(name):
                modules.append(module)
                waiting += _imports_of(module.source)
    return modules


@functools.lru_cache(1024)
def imported_by(code: CodeType) -> frozenset[str]:
    """The modules that import statements in the code name, inside functions too."""
    names: set[str] = set()
    if _IMPORT_NAME in code.co_code[::2]:
        names |= {step.argval for step in dis.get_instructions(code) if step.opcode == _IMPORT_NAME}
    return frozenset(
        names.union(*(imported_by(inner) for inner in code.co_consts if type(inner) is CodeType))
    )


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from names_in(inner)


def load_lazy_imports(function: FunctionType) -> None:
    """Do the `lazy import`s that a function uses. It travels without its module, and so without them."""
    names, namespace = set(names_in(function.__code__)), function.__globals__
    used = names & namespace.keys()
    for name in used:
        if isinstance(namespace[name], LazyImportType):
            eval(name, namespace)  # Using a name is what replaces it.
    prefixes = tuple(f"{name}." for name in used)
    for package, *inner in (it.split(".") for it in sys.lazy_modules.copy() if it.startswith(prefixes)):
        if names.issuperset(inner):
            with suppress(AttributeError):
                functools.reduce(getattr, inner, namespace[package])


@functools.lru_cache(1024)
def _imports_of(source: bytes) -> frozenset[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return imported_by(compile(source, "", "exec", dont_inherit=True))
    except SyntaxError, ValueError:
        return frozenset()  # The worker reports it, if the job does import it.


def _own_modules(name: str) -> list[Module]:
    """Read a top-level module, or a whole package, unless it is an installed one."""
    try:
        spec = importlib.util.find_spec(name)
    except ImportError, ValueError:
        return []
    places = list(spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    if any({"site-packages", "dist-packages"} & set(place.split(os.sep)) for place in places):
        return []
    files = [found for place in places for found in _files(name, place)]
    if any(path.endswith(tuple(importlib.machinery.EXTENSION_SUFFIXES)) for _, path in files):
        return []  # Compiled code has to be installed.
    return [Module(module, path, _read(path)) for module, path in files if path.endswith(".py")]


def _files(name: str, place: str) -> Iterator[tuple[str, str]]:
    if not os.path.isdir(place):
        if os.path.isfile(place):
            yield name, place
        return
    inner = [
        found
        for entry in sorted(os.listdir(place))
        if (stem := entry.partition(".")[0]).isidentifier() and stem not in ("__init__", "__pycache__")
        if entry == stem or entry.endswith((".py", *importlib.machinery.EXTENSION_SUFFIXES))
        for found in _files(f"{name}.{stem}", os.path.join(place, entry))
    ]
    init = os.path.join(place, "__init__.py")
    if os.path.exists(init) or any(path.endswith(".py") for _, path in inner):
        yield name, init
    yield from inner


def _read(path: str) -> bytes:
    if not os.path.exists(path):
        return b""  # A namespace package has no __init__.py.
    with open(path, "rb") as file:
        return file.read()


class Importer:
    """Imports shipped modules in a worker, ahead of any of the same name on its disk."""

    def __init__(self) -> None:
        self.modules: dict[str, Module] = {}

    def use(self, modules: Sequence[Module]) -> None:
        """Get ready for a job. If one module differs all go, since they hold on to parts of each other."""
        if modules and self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        if any(module.name in sys.modules and self.modules.get(module.name) != module for module in modules):
            for name in [*self.modules, *(module.name for module in modules)]:
                sys.modules.pop(name, None)
            self.modules.clear()
        self.modules |= {module.name: module for module in modules}

    def find_spec(
        self, name: str, path: object, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in self.modules:
            return None
        folder, file = os.path.split(self.modules[name].path)
        return importlib.util.spec_from_file_location(
            name,
            self.modules[name].path,
            loader=self,  # type: ignore[arg-type]
            submodule_search_locations=[folder] if file == "__init__.py" else None,
        )

    def create_module(self, spec: object) -> None:
        """Ask for an ordinary module."""

    def exec_module(self, module: ModuleType) -> None:
        shipped = self.modules[module.__name__]
        lines = importlib.util.decode_source(shipped.source).splitlines(keepends=True)
        linecache.cache[shipped.path] = len(shipped.source), None, lines, shipped.path  # For tracebacks.
        exec(compile(shipped.source, shipped.path, "exec", dont_inherit=True), vars(module))
