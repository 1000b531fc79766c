"""The errors that minihop raises. The class says whose fault it is."""


class MinihopError(Exception):
    """The base of every error below."""


class InputError(MinihopError, ValueError):
    """The data cannot be read. The message names the file, the line and the remedy."""


class JobError(MinihopError, TypeError):
    """The job breaks a rule of the Job API. Trying it again would not help."""


class Unsupported(JobError):
    """A key or value cannot travel. The message names it, and whoever catches this says where it was."""


class JobFailed(MinihopError):
    """A run ended without a result. The message holds the traceback and the record, if any."""


class JobCancelled(JobFailed):
    """A run was cancelled, or its engine was closed before it ended."""


def disk_trouble(folder: str, error: OSError) -> str:
    return (
        f"cannot write in {folder}: {error.strerror or error}. Free some space there, or name another "
        "folder with TMPDIR or the tasktracker's --scratch"
    )
