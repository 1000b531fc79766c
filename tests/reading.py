"""Reads an input as the engine does, without an engine."""

import os
import pickle
import tempfile
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

_spool = tempfile.TemporaryDirectory()
_numbers = count()


def new_path():
    return os.path.join(_spool.name, str(next(_numbers)))


SITE = SimpleNamespace(new_path=new_path, shared=False, remote=False, pieces=0)


def write(content, suffix=".csv"):
    path = Path(new_path() + suffix)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def batches(source, tolerate=0):
    pieces = [pickle.loads(pickle.dumps(piece)) for split in source.splits(SITE) for piece in split]
    found = [batch for piece in pieces for batch in piece.batches(tolerate)]
    assert sum(batch.size for batch in found) <= sum(piece.size for piece in pieces)
    return found


def records(source, tolerate=0):
    """Each batch is pickled on the way, as it is when the cache overflows."""
    copies = [pickle.loads(pickle.dumps(batch)) for batch in batches(source, tolerate)]
    return [record for batch in copies for record in batch.records(0, len(batch))]


def public(name):
    if "MINIHOP_DATA" not in os.environ:
        pytest.skip("set MINIHOP_DATA to the folder of public data")
    return Path(os.environ["MINIHOP_DATA"], name).resolve()
