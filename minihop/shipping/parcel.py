"""Pickles a job, and notes on the way what it needs at the other end.

The rule: unpacking gives a fresh object and leaves the user's own classes as they were.
"""

import dataclasses
import io
import linecache
import marshal
import pickle
import sys
import weakref
from annotationlib import Format, ForwardRef, get_annotations
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from minihop.data.codec import Codec
from minihop.errors import JobError
from minihop.inputs.files.file import File
from minihop.job import Chain
from minihop.shipping.modules import Module, collect, imported_by, load_lazy_imports

_in_this_process: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


class Handle:
    """Stands for something that is freed when the handle is dropped. A packer keeps those that it meets."""


class Packer:
    """Packs a job and its splits, remembering the modules and the dataclasses that they mention."""

    def __init__(self, same_process: bool) -> None:
        self.same_process = same_process
        self.modules: set[str] = set()
        self.definitions: dict[int, Any] = {}  # Classes and functions, by id.
        self.handles: list[Handle] = []
        self.files: dict[str, File] = {}  # By path.
        self.sources: set[str] = set()  # The files, or notebook cells, of code that is pickled whole.

    def pack(self, item: Any, what: str, buffers: Callable[[Any], Any] | None = None) -> bytes:
        # An in-process engine goes through the real pickling too, to refuse what any other would.
        data = self._dump(item, what, self._note, None if self.same_process else buffers)
        return self._dump(item, what, self._refer, buffers) if self.same_process else data

    def pack_job(self, chain: Chain) -> tuple[bytes, list[Module]]:
        """Pack the job last: with it go all the dataclasses seen so far, for decoding its values, and the
        lines of its code, for tracebacks. Return it with the user's modules that it needs."""
        jobs = [self.pack(job, f"the job {type(job).__name__}") for job in chain.jobs]
        codec = self.pack(Codec(self.dataclasses()), "a dataclass")
        lines = {path: linecache.getlines(path) for path in self.sources if not self.same_process}
        return pickle.dumps((jobs, codec, lines)), [] if self.same_process else collect(self.modules)

    def add_notes_of(self, other: Packer) -> None:
        """For what the other has packed, and is to go along with what this one does."""
        self.modules |= other.modules
        self.definitions |= other.definitions
        self.handles += other.handles
        self.files |= other.files
        self.sources |= other.sources

    def dataclasses(self) -> list[type]:
        kinds = (kind for kind in self.definitions.values() if dataclasses.is_dataclass(kind))
        return [
            kind for kind in kinds if isinstance(kind, type) and not kind.__module__.startswith("minihop.")
        ]

    def _dump(self, item: Any, what: str, visit: Callable[[Any], Any], buffers: Any) -> bytes:
        file = io.BytesIO()
        try:
            _Pickler(file, visit, buffers).dump(item)
        except (TypeError, AttributeError, ValueError, pickle.PicklingError) as error:
            raise JobError(
                f"{what} cannot be sent to the workers: {error}. Open files, connections and locks in setup()"
            ) from error
        return file.getvalue()

    def _note(self, item: Any) -> Any:
        if isinstance(item, type | FunctionType):
            self.definitions[id(item)] = item
            if _is_importable(item):
                self.modules.add(item.__module__)
            if isinstance(item, FunctionType) and (item.__module__ == "__main__" or not _is_importable(item)):
                load_lazy_imports(item)
        elif isinstance(item, File):
            self.files[item.path] = item
        elif isinstance(item, Handle):
            self.handles.append(item)
        elif isinstance(item, ModuleType):
            self.modules.add(item.__name__)
        elif isinstance(item, ForwardRef):
            return ForwardRef, (item.__forward_arg__,)  # It would bring all of its module's globals.
        elif isinstance(item, CodeType):
            self.modules |= imported_by(item)
            self.sources.add(item.co_filename)
            return marshal.loads, (marshal.dumps(item),)  # cloudpickle would drop the file's name.
        return None

    def _refer(self, item: Any) -> Any:
        """Unpickled where it was defined, a class would have its methods replaced by frozen copies."""
        if isinstance(item, type | FunctionType) and item is not _recall:
            _in_this_process[id(item)] = self.definitions[id(item)] = item
            return _recall, (id(item),)
        return None


def unpack_job(data: bytes) -> tuple[Chain, Codec]:
    """Each job is a fresh object of its own, even if one object was chained twice."""
    jobs, codec, sources = pickle.loads(data)
    linecache.cache |= {path: (0, None, lines, path) for path, lines in sources.items()}
    return Chain(map(pickle.loads, jobs)), pickle.loads(codec)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, visit: Callable[[Any], Any], buffers: Any) -> None:
        super().__init__(file, protocol=5, buffer_callback=buffers)
        self.visit = visit

    def reducer_override(self, item: Any) -> Any:
        try:
            return self.visit(item) or super().reducer_override(item)
        except NameError:  # cloudpickle evaluates annotations, whose names may be for a type checker alone.
            item.__annotations__ = get_annotations(item, format=Format.STRING)
            return super().reducer_override(item)


def _is_importable(definition: Any) -> bool:
    """Whether it goes by name, for the worker to import. Any other is pickled whole, with its code."""
    return "<" not in definition.__qualname__ and definition.__module__ in sys.modules


def _recall(identity: int) -> Any:
    return _in_this_process[identity]
