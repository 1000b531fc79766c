"""The real Hadoop client in pyspark's jars, as an oracle."""

import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest

# A JVM that lives for seconds would spend half of them on optimizing itself.
SHORT_LIVED = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def java(source, *arguments):
    """Run one file of Java from this folder, and return what it prints."""
    if not shutil.which("javac"):
        pytest.skip("install a Java 17 development kit")
    jars = Path(find_spec("pyspark").origin).parent / "jars" / "*"
    command = [
        "java",
        *SHORT_LIVED.split(),
        "-Dfile.encoding=UTF-8",
        "-cp",
        jars,
        Path(__file__).parent / source,
        *map(str, arguments),
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
