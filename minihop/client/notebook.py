"""Shows a run's progress in a notebook."""

import sys
from typing import Any
lazy import html

lazy from IPython.display import HTML, display

from minihop.client.submission import Submission

_shown: dict[int, Any] = {}  # The present cell's display. An algorithm's many jobs share one.


def is_notebook() -> bool:
    return hasattr("IPython" in sys.modules and sys.modules["IPython"].get_ipython(), "kernel")


def as_html(submission: Submission) -> str:
    progress = submission.progress
    state = "failed" if submission.error else "done" if submission.answer else f"{progress:.0%} mapped"
    return f'<b>{html.escape(submission.name)}</b> <progress value="{progress:.3f}"></progress> {state}'


def show(submission: Submission) -> None:
    cell = sys.modules["IPython"].get_ipython().execution_count
    if cell in _shown:
        _shown[cell].update(HTML(as_html(submission)))
    else:
        _shown.clear()
        _shown[cell] = display(HTML(as_html(submission)), display_id=True)
