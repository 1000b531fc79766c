"""Reads the options of a submission, and refuses those that cannot be, before any work is done."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta
from typing import Any

from minihop.client.durations import seconds_in
from minihop.data.output import Output
from minihop.errors import InputError, JobError
from minihop.inputs.files.file import File
from minihop.job import Chain
from minihop.protocol.limits import LARGEST_MESSAGE, MOST_PARTITIONS
from minihop.protocol.messages import Submit
lazy from minihop.hadoop.writer import SequenceFormat


def check_estimate(
    chain: Chain, estimate: str | None, stop_at_error: float | str | None
) -> tuple[str | None, float | None]:
    """Return what the values are, and the relative error to stop at."""
    estimate = estimate or getattr(chain.jobs[-1], "estimates", None)
    if estimate not in (None, "total", "mean") or (stop_at_error is not None and not estimate):
        raise ValueError(
            'say what the values are with estimate= or --estimate: "total" if they grow with the input, '
            'or "mean" if they do not, as means, ratios and medians'
        )
    if estimate and chain.shuffles() != [len(chain.jobs) - 1]:
        raise JobError(f"{chain.name} cannot be estimated: that needs one reducer, at the end")
    if stop_at_error is None:
        return estimate, None
    text = str(stop_at_error).strip()
    with suppress(ValueError):
        if 0 < (error := float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)) < 1:
            return estimate, error
    raise ValueError(f"the error to stop at is a share such as 0.01 or 1%, not {text}")


def suffix_of(output_format: Any) -> str | None:
    """For "bytes", or "bytes.gz" and the like, what the part files' names end in. Otherwise None."""
    found = (
        re.fullmatch(r"bytes(|\.gz|\.bz2|\.deflate)", output_format)
        if isinstance(output_format, str)
        else None
    )
    return found[1] if found else None


def check_format(given: Any, may_be_sequence: bool) -> dict[str, str | None] | None:
    if given == "text" or (may_be_sequence and suffix_of(given) is not None):
        return None
    if not isinstance(form := SequenceFormat() if given == "sequence" else given, SequenceFormat):
        raise ValueError(
            f'output_format is "text", "bytes", "sequence" or a minihop.SequenceFormat, not {given!r}'
        )
    if not may_be_sequence:
        raise JobError("SequenceFiles need an output folder, and a job that does not stop at an estimate")
    return vars(form)


def check_count(name: str, count: int, least: int, most: int) -> int:
    if not hasattr(count, "__index__") or not least <= count <= most:
        raise ValueError(f"{name} is a whole number from {least} to {most:,}, not {count!r}")
    return int(count)


def check_timeout(timeout: float | None) -> float | None:
    if timeout is not None and not timeout > 0:
        raise ValueError(f"timeout is a number of seconds above 0, or None; not {timeout!r}")
    return timeout and float(timeout)


def check_reducers(reducers: Any, shuffles: int) -> list[int | None]:
    """Return the number of partitions that was asked for in each shuffle."""
    is_list = isinstance(reducers, list | tuple)
    for count in reducers if is_list else [reducers]:
        check_count("reducers", 1 if count is None else count, 1, MOST_PARTITIONS)
    if is_list and len(reducers) != shuffles:
        raise ValueError(f"reducers has {len(reducers)} numbers, for {shuffles} jobs that have a reducer")
    return [count and int(count) for count in (reducers if is_list else [reducers] * shuffles)]


def check_request(request: Submit, files: Collection[File], output: Output | None) -> None:
    spec = request.spec
    size = len(spec.code) + sum(len(split.pieces) + 200 for split in request.splits)
    if size + sum(len(module.source) for module in spec.modules) > LARGEST_MESSAGE * 0.9:
        raise JobError(f"{spec.name} and its splits take {size >> 20} MB; give large tables to engine.share")
    for file in files:
        if output and file.path.startswith(output.target.removeprefix("file://") + "/"):
            raise InputError(
                f"the input {file.name} is in the output {output.path}; write the output elsewhere"
            )
        if spec.detached and file.identity:
            raise InputError(
                f"a detached job cannot read {file.name}, which this process would have to send; use files "
                "that every host sees (--shared), URLs or HOST:/path"
            )
    if spec.detached and any(split.kept for split in request.splits):
        raise InputError("a detached job cannot read a run's output, which goes when this process does")
    if spec.detached and spec.stop_at_error:
        raise InputError("a detached job takes no snapshots, so it cannot stop at an error")
    if spec.detached and spec.text:
        raise InputError("the output of a detached job is a URL, or a path that every host sees (--shared)")


def parse_snapshots(snapshots: float | str | timedelta | None) -> tuple[float | None, float | None]:
    """Return the step in progress, or the seconds between snapshots."""
    if snapshots is None:
        return None, None
    if (seconds := seconds_in(snapshots) or 0) > 0:
        return None, seconds
    match = re.fullmatch(r"(\d*\.?\d+) ?(%?)", text := str(snapshots))
    if match and 0.001 <= (step := float(match[1]) / (100 if match[2] else 1)) <= 1:
        return step, None
    raise ValueError(f"snapshots is a share of the input from 0.001 to 1, or a time such as '2s'; not {text}")
