"""The files that go with a streaming job, and lie in each task's working folder."""

import io
import os
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from minihop.errors import InputError

_LARGEST = 1 << 30


class Shipment(NamedTuple):
    data: bytes
    mode: int
    is_archive: bool


Shipped = dict[str, Shipment]  # By the name in the working folder.


def collect(files: list[str], archives: list[str]) -> Shipped:
    """Each is a path, perhaps with #alias."""
    shipped = Shipped()
    total = 0
    for given, is_archive in [*((it, False) for it in files), *((it, True) for it in archives)]:
        path, _, alias = given.removeprefix("file://").partition("#")
        name = alias or os.path.basename(path.rstrip("/"))
        if not os.path.exists(path) or "/" in name or name in ("", ".", ".."):
            raise FileNotFoundError(
                f"{given} is not a file on this host with a plain name, so it cannot be shipped"
            )
        if is_archive and not _is_archive(path):
            raise InputError(
                f"{path} is not a whole zip, jar or tar archive; make it again, or ship it with -files"
            )
        for each in _files_in(path):
            if (total := total + os.path.getsize(each)) > _LARGEST:
                raise InputError(
                    f"the shipped files pass {_LARGEST >> 30} GB; put {path} on the hosts instead"
                )
            with open(each, "rb") as file:
                shipment = Shipment(file.read(), os.stat(each).st_mode & 0o700 | 0o600, is_archive)
            place = os.path.normpath(os.path.join(name, os.path.relpath(each, path)))
            if shipped.setdefault(place, shipment) != shipment:
                raise InputError(f"two shipped files are called {name}; give one a #name")
    return shipped


def _is_archive(path: str) -> bool:
    with suppress(EOFError, zlib.error):
        return os.path.isfile(path) and (zipfile.is_zipfile(path) or tarfile.is_tarfile(path))
    return False


def _files_in(path: str, above: tuple[str, ...] = ()) -> Iterator[str]:
    """Links are followed, but not round in a circle."""
    if not os.path.isdir(path):
        yield path
    elif (real := os.path.realpath(path)) not in above:
        for name in os.listdir(path):
            yield from _files_in(os.path.join(path, name), (*above, real))


def unpack(shipped: Shipped, folder: str) -> None:
    for name, (data, mode, is_archive) in shipped.items():
        os.makedirs(os.path.dirname(path := os.path.join(folder, name)), exist_ok=True)
        if not is_archive:
            with open(os.open(path, os.O_WRONLY | os.O_CREAT, mode), "wb") as file:
                file.write(data)
        elif data.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                for member in archive.infolist():
                    os.chmod(archive.extract(member, path), 0o700)
        else:
            with tarfile.open(fileobj=io.BytesIO(data)) as tar:
                tar.extractall(path, filter="tar")
