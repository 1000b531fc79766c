"""What every process of an engine must agree on, since code travels between them as bytecode."""

import sys

VERSION = "0.1.0"
BUILD = f"minihop {VERSION} on Python {sys.version_info.major}.{sys.version_info.minor}"
