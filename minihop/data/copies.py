"""Copies a value as it is yielded, since the job may go on to change it before it is encoded.

The rule: the copy shares nothing that can change. `copy.deepcopy` would say as much, ten times slower.
"""

import copy
import sys
from typing import Any

from minihop.errors import JobError

ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes})
_all_atoms = ATOMS.issuperset
_DEEPEST = 200  # The codec refuses what is deeper, by name.


def private_copy(value: Any, depth: int = 0) -> Any:
    kind = type(value)
    if kind in ATOMS or depth > _DEEPEST:
        return value
    if kind is tuple or kind is list or kind is set or kind is frozenset:
        return kind(
            value if _all_atoms(map(type, value)) else [private_copy(item, depth + 1) for item in value]
        )
    if kind is dict:
        if _all_atoms(map(type, value.values())):
            return value.copy()
        return {key: private_copy(item, depth + 1) for key, item in value.items()}
    if kind is frozendict:  # The codec cannot refuse it, since msgpack takes it for a dict without asking.
        raise JobError("a frozendict was yielded, and cannot be a value; convert it with dict()")
    if "numpy" in sys.modules and kind is sys.modules["numpy"].ndarray:
        return value.copy()
    if fields := getattr(kind, "__dataclass_fields__", None):
        twin = copy.copy(value)
        for name in getattr(value, "__dict__", fields):
            object.__setattr__(twin, name, private_copy(getattr(value, name), depth + 1))
        return twin
    return value
