"""Whether two results are the same, but for the order of their pairs and the rounding of their floats."""

import cmath
import dataclasses
from collections import defaultdict
from typing import Any, NamedTuple

lazy import numpy as np


class Slack(NamedTuple):
    """How far apart two floats may be: by a share of their size, or outright."""

    share: float
    share_in_32_bits: float
    outright: float


EXACT = Slack(share=0, share_in_32_bits=0, outright=0)
TIGHT = Slack(share=1e-12, share_in_32_bits=2e-6, outright=1e-15)
LOOSE = Slack(share=1e-5, share_in_32_bits=1e-3, outright=1e-8)


def unmatched(these: list[Any], those: list[Any], slack: Slack) -> tuple[list[Any], list[Any]]:
    """The pairs that only one result has, and those that only the other has."""
    for bucket_of in (_as_it_is, _without_floats):  # A float that is a key may be rounded too.
        waiting = defaultdict[Any, list[Any]](list)
        alone = []
        for key, value in those:
            waiting[bucket_of(key)].append((key, value))
        for pair in these:
            others = waiting[bucket_of(pair[0])]
            match = next((index for index, other in enumerate(others) if same(pair, other, slack)), None)
            if match is None:
                alone.append(pair)
            else:
                del others[match]
        these = alone
        those = [pair for others in waiting.values() for pair in others]
    return these, those


def _as_it_is(key: Any) -> Any:
    return key


def _without_floats(key: Any) -> Any:
    if isinstance(key, tuple):
        return tuple(map(_without_floats, key))
    return f"{key:.3g}" if isinstance(key, float) else key


def same(this: Any, that: Any, slack: Slack) -> bool:
    if hasattr(this, "dtype") or hasattr(that, "dtype"):
        return _same_arrays(this, that, slack)
    if isinstance(this, float | complex) or isinstance(that, float | complex):
        if not isinstance(this, int | float | complex) or not isinstance(that, int | float | complex):
            return False
        both_nan = cmath.isnan(this) and cmath.isnan(that)
        return both_nan or cmath.isclose(this, that, rel_tol=slack.share, abs_tol=slack.outright)
    if type(this) is not type(that):
        return bool(this == that)
    if dataclasses.is_dataclass(this):
        return all(
            same(getattr(this, it.name), getattr(that, it.name), slack) for it in dataclasses.fields(this)
        )
    if isinstance(this, dict):
        return this.keys() == that.keys() and all(
            same(value, that[key], slack) for key, value in this.items()
        )
    if isinstance(this, list | tuple):
        return len(this) == len(that) and all(same(*items, slack) for items in zip(this, that, strict=True))
    return bool(this == that)


def _same_arrays(this: Any, that: Any, slack: Slack) -> bool:
    if not all(
        hasattr(it, "dtype") or isinstance(it, int | float | complex | str | bytes) for it in (this, that)
    ):
        return False
    this = np.asarray(this)
    that = np.asarray(that)
    if this.shape != that.shape or not {this.dtype.kind, that.dtype.kind} <= set("fc"):
        return np.array_equal(this, that)
    share = slack.share if min(this.itemsize, that.itemsize) > 4 else slack.share_in_32_bits
    largest = np.abs(this[np.isfinite(this)]).max(initial=0)  # A sum's error follows its largest terms.
    return np.allclose(this, that, rtol=0, atol=max(share * largest, slack.outright), equal_nan=True)
