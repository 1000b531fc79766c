"""An engine whose daemons were there before the client, and will be after it."""

from typing import Any

from minihop.client.engine import Engine
from minihop.client.run import Run
from minihop.client.submission import Submission
from minihop.data.codec import Codec
from minihop.data.scratch import Files
from minihop.protocol.messages import Attach


class ConnectedEngine(Engine):
    """What `minihop.connect` returns. It can also see and stop the jobs of other clients."""

    def forget(self, host: str) -> None:
        """Stop waiting for a lost host, or for all with "*", so that `*:/path` does without it."""
        self._ask("forget", host)

    def jobs(self) -> list[dict[str, Any]]:
        """Describe the jobs that are running, and the last thousand, oldest first."""
        return self._ask("jobs")  # type: ignore[no-any-return]

    def job(self, job_id: str) -> dict[str, Any]:
        return self._ask("job", job_id)  # type: ignore[no-any-return]

    def logs(self, job_id: str) -> list[dict[str, str]]:
        """What a job's attempts printed, and why any failed, as `source` and `text`."""
        return self._ask("logs", job_id)  # type: ignore[no-any-return]

    def cancel(self, job_id: str) -> dict[str, Any]:
        """Stop a job unless it has ended, and describe it."""
        return self._ask("cancel", job_id)  # type: ignore[no-any-return]

    def attach(self, job_id: str) -> Run:
        """Pick up a job that was submitted with `detach=True`, from this process or another."""
        name, files = self.job(job_id)["name"], Files(self._scratch)
        return self._start(Submission(job_id, name, Attach(job_id), Codec(stand_ins=True), files, True))
