"""Words the command that installs this copy of minihop on a host, with no root.

The rule: minihop is never asked for by name. It is not on PyPI, where the name could be a stranger's.
"""

import json
from collections.abc import Sequence
from importlib.metadata import distributions
from pathlib import Path
from shlex import join, quote
from typing import Any
from urllib.parse import unquote, urlsplit

VENV = ".minihop/venv"  # In the home folder, which is where ssh runs a command.
SOURCES = ["pyproject.toml", "README.md", "minihop", "algorithms"]  # A checkout may also hold private data.

_GET_PIP = "import urllib.request as web; exec(web.urlopen('https://bootstrap.pypa.io/get-pip.py').read())"


def advice(ssh: Sequence[str], login: str, python: str, ensurepip: bool) -> str:
    if line := command(_origin(), ssh, login, python, ensurepip):
        return f"To install it there, run this here:\n    {line}"
    return (
        f"What this copy was installed from is gone or unknown. Make ~/{VENV} there with `{python} -m venv`, "
        "and install minihop's wheel or source folder into it. It is not on PyPI."
    )


def command(
    origin: dict[str, Any], ssh: Sequence[str], login: str, python: str, ensurepip: bool
) -> str | None:
    """Files go through ssh itself, since scp would not understand the options in `ssh`."""
    venv = f"{quote(python)} -m venv --clear {VENV}"
    if not ensurepip:  # Debian and Ubuntu keep it in a package that only root can add.
        venv += f" --without-pip && {VENV}/bin/python -c {quote(_GET_PIP)}"

    def remotely(*steps: str, target: str) -> str:
        return join([*ssh, login, " && ".join([venv, *steps, f"{VENV}/bin/python -m pip install {target}"])])

    url = origin.get("url", "")
    if url and not url.startswith("file:"):
        if vcs := origin.get("vcs_info"):
            url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
        if folder := origin.get("subdirectory"):
            url += f"#subdirectory={folder}"
        return remotely(target=quote(url))
    path = Path(unquote(urlsplit(url).path))
    if path.is_file():
        copy = quote(f"{VENV}/{path.name}")
        return f"{remotely(f'cat > {copy}', target=copy)} < {quote(str(path))}"
    path /= origin.get("subdirectory", "")
    if url and all((path / name).exists() for name in SOURCES):
        pack = join(["tar", "-cf", "-", "--exclude=__pycache__", "-C", str(path), *SOURCES])
        copy = f"{VENV}/source"
        return f"{pack} | {remotely(f'mkdir {copy}', f'tar -xf - -C {copy}', target=copy)}"
    return None


def _origin() -> dict[str, Any]:
    """What the installer wrote down about where it got this copy."""
    records = (found.read_text("direct_url.json") for found in distributions(name="minihop"))
    return dict(json.loads(next(filter(None, records), "{}")))
