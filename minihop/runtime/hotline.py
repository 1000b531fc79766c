"""A worker's second connection to its tasktracker, for use while the job's code has the first one waiting.

It fetches the submitter's files, and says when a long step is getting somewhere.
"""

import fcntl
import os
import shutil
import threading
import time
from contextlib import suppress
lazy from urllib.parse import quote, unquote

from minihop.errors import InputError
from minihop.inputs.files.file import File
from minihop.protocol import wire
from minihop.protocol.limits import LARGEST_READ
from minihop.protocol.machine import HOTLINE, is_under
from minihop.protocol.messages import Data, Read
from minihop.protocol.record import Message
from minihop.runtime.sockets import Sockets
from minihop.worker.machine import Worker

_PULSE_SECONDS = 0.5
_TABLE = "table-"


class Hotline:
    def __init__(self, worker: Worker, scratch: str) -> None:
        self.worker = worker
        self.scratch = scratch
        self.sockets: Sockets | None = None  # Most workers never need it.
        self.lock = threading.Lock()
        threading.Thread(target=self._take_pulses, daemon=True).start()

    def read(self, path: str, offset: int, size: int) -> bytes:
        assert self.worker.running
        with self.lock:
            sockets = self._send(Read(self.worker.name, self.worker.running.job, path, offset, size))
            (reply,) = wire.decode(sockets.dialled[self.worker.tracker].recv())
        assert isinstance(reply, Data)
        if reply.error:
            raise InputError(reply.error)
        return reply.data

    def copy(self, file: File, name: str) -> str:
        path = os.path.join(self.scratch, _TABLE + quote(name, safe=""))
        with open(path, "ab") as copy:
            fcntl.flock(copy, fcntl.LOCK_EX)  # The host's other workers wait, and then find it done.
            with file.open() as (stream, _):
                stream.seek(copy.seek(0, os.SEEK_END))
                shutil.copyfileobj(stream, copy, LARGEST_READ)
        return path

    def forget(self, name: str) -> None:
        for entry in os.listdir(self.scratch):
            if entry.startswith(_TABLE) and is_under(unquote(entry.removeprefix(_TABLE)), name):
                with suppress(FileNotFoundError):
                    os.unlink(os.path.join(self.scratch, entry))

    def _take_pulses(self) -> None:
        before = None
        while True:
            time.sleep(_PULSE_SECONDS)
            running, pulse = self.worker.running, self.worker.pulse()
            if (
                running
                and pulse
                and pulse[1] != before
                and time.monotonic() - self.worker.now > _PULSE_SECONDS
            ):
                with self.lock:
                    self._send(pulse[0])
            before = pulse and pulse[1]

    def _send(self, message: Message) -> Sockets:
        self.sockets = self.sockets or Sockets()
        self.sockets.send(self.worker.name + HOTLINE, self.worker.tracker, wire.encode([message]))
        return self.sockets
