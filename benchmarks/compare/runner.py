"""Runs one program on one workload, in a new process."""

import contextlib
import json
import math
import os
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from catalogue import WEFT
from results import Record
from setting import PEERS_FOLDER

# Keeps freed memory and uses huge pages, so that page faults stay out of the peers' steps.
TUNED_MALLOC = "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=68719476736"


class RunError(Exception):
    """Says why a program gave no figures that can be used."""


@dataclass(frozen=True)
class Runner:
    bench: Path
    python: Path
    tune_malloc: bool
    timeout: float
    log: Path

    def measure(self, program: str, arguments: list[str]) -> Record:
        command = [*self._program(program), *arguments]
        environment = {name: value for name, value in os.environ.items() if name != "GLIBC_TUNABLES"}
        if self.tune_malloc and program != WEFT:
            environment["GLIBC_TUNABLES"] = TUNED_MALLOC
        # Whatever a program would cache or leave behind goes here.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            status, output = self._run(command, environment | {"TMPDIR": scratch, "WEFT_CACHE_DIR": scratch})
        with self.log.open("a", encoding="utf-8") as log:
            log.write(f"$ {' '.join(command)}\n{output}\n")
        if status is None:
            raise RunError(f"no result within the --timeout of {self.timeout:g} s")
        if status != 0:
            ending = f"killed by signal {-status}" if status < 0 else f"status {status}"
            raise RunError(": ".join([ending, *output.strip().splitlines()[-1:]])[:300])
        return parse_record(output)

    def _program(self, program: str) -> list[str]:
        if program == WEFT:
            return [str(self.bench)]
        if program == "jax":
            return [str(self.python), str(PEERS_FOLDER / "bench_jax.py")]
        return [str(self.python), str(PEERS_FOLDER / "bench_torch.py"), "--mode", program]

    def _run(self, command: list[str], environment: dict[str, str]) -> tuple[int | None, str]:
        """The exit status, or None if time ran out, and all that the process printed."""
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            process = subprocess.Popen(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            try:
                status = process.wait(self.timeout)
            except subprocess.TimeoutExpired:
                status = None
            finally:
                # Its compilers and workers too, which would slow the next run.
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            output.seek(0)
            return status, output.read()


def parse_record(output: str) -> Record:
    lines = [line for line in output.splitlines() if line.startswith('{"workload"')]
    try:
        record: Record = json.loads(lines[-1])
    except (IndexError, ValueError) as error:
        raise RunError("printed no JSON line") from error
    loss = record.get("loss_last", 0)
    if not isinstance(loss, int | float) or not math.isfinite(loss):
        raise RunError(f"ended with a loss of {loss}")
    return record


def check_same_work(peer: Record, weft: Record) -> None:
    for field in ("params", "precision", "threads"):
        if peer.get(field) != weft.get(field):
            raise RunError(f"has {field} {peer.get(field)}, but Weft has {weft.get(field)}")
