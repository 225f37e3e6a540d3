"""The processes of one role, kept running as an orchestrator would keep them."""

import subprocess
import time
from collections.abc import Callable, Mapping, Sequence

from benchmarks.rig import Process, Rig

_BACK_OFF_SECONDS = 4
"""A process that starts while a server is away exits, and starting takes the processor from that server."""


class Fleet:
    def __init__(
        self,
        rig: Rig,
        name: str,
        command: Sequence[str],
        inputs: Sequence[str],
        *,
        size: int = 2,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self.name = name
        self.group = f"{rig.group}-{name}"
        self.members: list[Process] = []
        self.frozen: Process | None = None
        self.exits = 0
        self._rig = rig
        self._command = command
        self._inputs = inputs
        self._size = size
        self._partitions = len(rig.partitions(inputs[0]))
        self._next_start_at = 0.0
        self._environment = {"SUBTONE_GROUP": self.group, **(environment or {})}

    def add(self) -> None:
        self.members.append(self._rig.start(*self._command, **self._environment))

    def supervise(self) -> None:
        for process in list(self.members):
            if process.popen.poll() is not None:
                last_log_line = process.log.strip().rpartition("\n")[2]
                print(f"A process of `{self.name}` exited by itself with {process.popen.returncode}: {last_log_line}")
                self.members.remove(process)
                self.exits += 1
                self._next_start_at = time.monotonic() + _BACK_OFF_SECONDS
        while len(self.members) < self._size and time.monotonic() > self._next_start_at:
            self.add()

    def close(self) -> None:
        self._size = 0
        for process in self.members:
            process.popen.terminate()
        while self.members:
            stop(self.members.pop())

    def is_ready(self) -> bool:
        if len(self.members) < self._size:
            return False
        return all(process.get("/readyz")[0] == 200 for process in self.members)

    def is_drained(self) -> bool:
        return all(self._rig.committed(topic, self.group) == self._rig.end(topic) for topic in self._inputs)

    def has_taken_over(self) -> bool:
        """Whether the processes that are not frozen hold every partition."""
        held = 0
        for process in self._awake():
            held += len(process.metric("subtone_lag", topic=self._inputs[0]))
        return held >= self._partitions

    def watch(self) -> Callable[[], Process | None]:
        """Return a function that finds a process which has taken new records since now."""
        before = {process: self._records_taken(process) for process in self._awake()}

        def busy_process() -> Process | None:
            for process in self._awake():
                if self._records_taken(process) > before.get(process, 0):
                    return process
            return None

        return busy_process

    def _awake(self) -> list[Process]:
        return [process for process in self.members if process is not self.frozen]

    def _records_taken(self, process: Process) -> float:
        # Parsing all of its metrics, many times a second, would take a core from the roles.
        taken = 0.0
        for line in process.get("/metrics")[1].splitlines():
            if line.startswith("subtone_events_total") and any(f'"{topic}"' in line for topic in self._inputs):
                taken += float(line.rpartition(" ")[2])
        return taken


def stop(process: Process) -> None:
    try:
        process.stop()
    except subprocess.TimeoutExpired:
        process.stop(kill=True)
