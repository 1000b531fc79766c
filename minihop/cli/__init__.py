"""The `minihop` command, and the parts that a plug-in's commands may use.

A package adds a command by naming a click command in the entry point group `minihop.commands`.
"""

from minihop.cli.main import main
from minihop.cli.options import Size, engine_options, reading_options
from minihop.cli.terminal import is_terminal, live, printable, report_skipped

__all__ = [
    "Size",
    "engine_options",
    "is_terminal",
    "live",
    "main",
    "printable",
    "reading_options",
    "report_skipped",
]
