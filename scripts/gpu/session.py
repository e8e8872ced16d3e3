"""Commands with time limits, their logs, and the summary."""

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CORES = len(os.sched_getaffinity(0))
LONGEST_LOG_ENTRY = 60_000  # characters
LONGEST_LOG = 12 << 20  # bytes

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Outcome:
    status: int | None  # None if its time ran out
    output: str

    def describe(self) -> str:
        if self.status is None:
            return "ran out of time"
        return f"was killed by signal {-self.status}" if self.status < 0 else f"exited with {self.status}"


class Process:
    """A command in a process group of its own, so that its children end with it."""

    def __init__(self, command: Command, environment: Mapping[str, str] | None = None) -> None:
        self.command = [str(word) for word in command]
        self.started = time.monotonic()
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 - `finish` closes it
        self._process = subprocess.Popen(
            ["env", *self.command],  # so that a missing program fails like any other
            cwd=ROOT,
            env=os.environ | dict(environment or {}),
            stdin=subprocess.PIPE,
            stdout=self._output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def output(self) -> str:
        descriptor = self._output.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def is_running(self) -> bool:
        return self._process.poll() is None

    def finish(self) -> Outcome:
        status = self._process.poll()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self.close_input()
        with self._output:
            return Outcome(status, self.output())

    def close_input(self) -> None:
        assert self._process.stdin is not None
        self._process.stdin.close()


class Session:
    """One run of the check. Any thread may use it."""

    def __init__(self, logs: Path, seconds: float) -> None:
        self.logs = logs
        self.failed = False
        self._started = time.monotonic()
        self._end = self._started + seconds
        self._lock = threading.Lock()

    def deadline(self, seconds: float) -> float:
        return time.monotonic() + seconds

    def is_past(self, deadline: float) -> bool:
        return time.monotonic() >= min(deadline, self._end)

    def stop(self) -> None:
        """Ends every command as if the time were up."""
        self._end = time.monotonic()

    def wait(self, process: Process, deadline: float, until_it_prints: str | None = None) -> bool:
        """Waits for it to end, or to print some text. Returns whether it printed that."""
        while process.is_running() and not self.is_past(deadline):
            if until_it_prints and until_it_prints in process.output():
                return True
            time.sleep(0.05)
        return False

    def finish(self, process: Process, log: str) -> Outcome:
        outcome = process.finish()
        seconds = time.monotonic() - process.started
        command = shorten(shlex.join(process.command), 300)
        output = shorten(outcome.output, LONGEST_LOG_ENTRY)
        self.write(log, f"$ {command}\n{output}\n[{outcome.describe()} after {seconds:.1f} s]\n\n")
        return outcome

    def run(
        self, command: Command, log: str, deadline: float, environment: Mapping[str, str] | None = None
    ) -> Outcome:
        if self.is_past(deadline):
            return Outcome(None, "")
        process = Process(command, environment)
        process.close_input()
        self.wait(process, deadline)
        return self.finish(process, log)

    def write(self, log: str, text: str) -> None:
        with self._lock, (self.logs / log).open("a") as file:
            if file.tell() < LONGEST_LOG:
                file.write(text)

    def say(self, text: str) -> None:
        line = f"[{time.monotonic() - self._started:3.0f} s] {text}\n"
        self.write("summary.txt", line)
        print(line, end="", flush=True)

    def fail(self, text: str) -> None:
        self.failed = True
        self.say(f"FAILED {text}")


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length // 2]} [...] {text[-length // 2 :]}"
