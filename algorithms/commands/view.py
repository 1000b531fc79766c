"""Shows the centres settling: on a terminal as a map of the first two dimensions, elsewhere as lines."""

import time
from collections.abc import Iterator
from typing import Any

import click
import numpy as np
lazy from rich.panel import Panel
lazy from rich.text import Text

from minihop.cli import is_terminal

from ..common.passes import Step
from ..common.sampling import at_random
from ..common.space import Array
from ..common.summary import Summary

_WIDEST, _TALLEST = 120, 30  # In characters, each a Braille cell of 2 by 4 dots.
_DOTS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])
_BRAILLE = 0x2800


class View:
    def __init__(self, pause: float) -> None:
        self.pause = pause
        self.began = time.monotonic()
        self.points: Array | None = None
        self.latest: Step | None = None
        self.steps: list[tuple[str, float]] = []  # The stage and the cost of each, for a plot.

    def sample(self, summary: Summary, count: int) -> None:
        self.points = summary.points[
            np.argsort(-at_random(summary.weights, np.random.default_rng(0)))[:count]
        ]

    def note(self, step: Step) -> None:
        if step.progress == 1:
            self.steps.append((step.stage, step.cost))

    def show(self, step: Step) -> None:
        self.latest = step
        self.note(step)
        if is_terminal():
            time.sleep(self.pause)
        else:
            click.echo(_status(step), err=True)

    def __rich_console__(self, console: Any, options: Any) -> Iterator[Any]:
        """Draw the picture in what room the terminal has, after the status line, a border and the cursor."""
        latest = self.latest
        points = self.points
        doing = "reading the points" if points is None else "starting"
        status = Text(_status(latest) if latest else f"{doing}  {time.monotonic() - self.began:.1f} s")
        width = min(_WIDEST, console.width - 4)
        height = min(_TALLEST, console.height - len(status.wrap(console, console.width)) - 3, width // 4)
        if points is not None and len(points) and height > 0:
            rows = _picture(plane(points), latest, width, height)
            yield Panel(Text("\n", no_wrap=True).join(Text.assemble(*row) for row in rows), expand=False)
        yield status


def _status(step: Step) -> str:
    share = f" ({step.progress:.0%} read)" if step.progress < 1 else ""
    if step.moves is not None and step.converged is not None:
        moved = f"largest move {step.moves.max():.3g}, {step.converged.sum()} of {len(step.centers)} at rest"
        return f"iteration {step.number}{share}: SSQ {step.cost:.6g}, {moved}"
    doing = f"{step.number:,} points" if step.stage == "stream" else f"{step.stage} {step.number}"
    return f"{doing}{share}: cost {step.cost:.6g} with {len(step.centers):,} centres"


def _picture(points: Array, latest: Step | None, width: int, height: int) -> list[list[tuple[str, str]]]:
    """Give each cell's character and style."""
    cells = np.zeros((height, width), int)
    across, down = _to_dots(points, points, width, height)
    np.bitwise_or.at(cells, (down // 4, across // 2), _DOTS[down % 4, across % 2])
    rows = [[(chr(_BRAILLE + cell), "dim") for cell in row] for row in cells]
    if latest:
        across, down = _to_dots(plane(latest.centers), points, width, height)
        resting = np.zeros(len(across), bool) if latest.converged is None else latest.converged
        for x, y, rests in zip(across, down, resting, strict=True):
            rows[y // 4][x // 2] = "●", "bold green" if rests else "bold red"
    return rows


def plane(points: Array) -> Array:
    return points[:, :2] if points.shape[1] > 1 else np.hstack([points, np.zeros_like(points)])


def _to_dots(points: Array, frame: Array, width: int, height: int) -> tuple[Array, Array]:
    """Scale points to the dots of a picture that just holds `frame`. Rows count downward."""
    low = frame.min(axis=0)
    extent = np.ptp(frame, axis=0)
    x, y = np.clip((points - low) / np.where(extent > 0, extent, 1), 0, 1).T
    return np.rint(x * (2 * width - 1)).astype(int), np.rint((1 - y) * (4 * height - 1)).astype(int)
