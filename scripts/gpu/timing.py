"""Times Weft and PyTorch, one process at a time."""

import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from session import CORES, ROOT, Outcome, Process, Session

WORKLOADS = ["gpt", "bert", "unet", "bert_soap"]
PRECISIONS = ["tf32", "f32"]
PEERS = ["weft", "compile", "eager"]
STEPS = ["--steps", "20", "--seconds", "3"]
SOAP_STEPS = ["--steps", "10"]  # two of them refresh the bases
SECONDS = 60  # for a measurement
COMPILE_SECONDS = 270
READY = "waiting for the end of standard input"


@dataclass(frozen=True)
class Measurement:
    workload: str
    precision: str
    peer: str

    def __str__(self) -> str:
        return f"{self.workload} {self.precision} {self.peer}"


class Timings:
    def __init__(self, session: Session, bench: Path) -> None:
        self._session = session
        self._bench = bench
        self._waiting: dict[Measurement, Process] = {}
        self._given_up: set[Measurement] = set()
        self._records: dict[Measurement, dict[str, Any]] = {}

    def _command(self, measurement: Measurement) -> list[str]:
        program = [str(self._bench)]
        if measurement.peer != "weft":
            program = [sys.executable, f"{ROOT}/benchmarks/peers/bench_torch.py", "--mode", measurement.peer]
        machine = ["--device", "cuda", "--precision", measurement.precision, "--threads", str(CORES)]
        steps = SOAP_STEPS if measurement.workload == "bert_soap" else STEPS
        return [*program, measurement.workload, "--large", *machine, *steps]

    def start_ahead(self, measurements: list[Measurement]) -> None:
        """Lets each import and compile, and leaves it idle. One at a time, to bound the GPU's memory."""
        deadline = self._session.deadline(COMPILE_SECONDS)
        for measurement in measurements:
            process = Process([*self._command(measurement), "--wait"])
            if self._session.wait(process, deadline, until_it_prints=READY):
                self._waiting[measurement] = process
            else:
                self._given_up.add(measurement)
                self._note(measurement, self._session.finish(process, "bench.log"))

    def measure(self, measurement: Measurement) -> None:
        session = self._session
        if process := self._waiting.pop(measurement, None):
            process.close_input()
            session.wait(process, session.deadline(SECONDS))
            self._note(measurement, session.finish(process, "bench.log"), measurement.peer == "compile")
        elif measurement not in self._given_up:
            deadline = session.deadline(SECONDS + COMPILE_SECONDS * (measurement.peer == "compile"))
            with tempfile.TemporaryDirectory() as cache:  # so that the first step compiles every kernel
                outcome = session.run(
                    self._command(measurement), "bench.log", deadline, {"WEFT_CACHE_DIR": cache}
                )
            self._note(measurement, outcome)

    def _note(self, measurement: Measurement, outcome: Outcome, compiled_ahead: bool = False) -> None:
        lines = outcome.output.splitlines()
        records = [line for line in lines if line.startswith('{"workload"')]
        if outcome.status != 0 or not records:
            self._session.fail(": ".join([f"{measurement} {outcome.describe()}", *lines[-1:]])[:500])
            return
        record = self._records[measurement] = json.loads(records[-1]) | {"compiled_ahead": compiled_ahead}
        self._session.write("results.jsonl", json.dumps(record) + "\n")

    def close(self) -> None:
        while self._waiting:
            self._session.finish(self._waiting.popitem()[1], "bench.log")

    def report(self) -> None:
        if not self._records:
            return
        lines = [f"timings\n{'':24}{'step ms':>10}{'/ weft':>8}{'refresh ms':>12}{'first step s':>14}   loss"]
        for measurement, record in self._records.items():
            step = record["step_ms_median"]
            weft = self._records.get(Measurement(measurement.workload, measurement.precision, "weft"))
            ratio = f"{step / weft['step_ms_median']:.2f}" if weft else ""
            first = f"{'*' * record['compiled_ahead']}{record['first_step_s']:.2f}"
            lines.append(
                f"{measurement!s:24}{step:10.2f}{ratio:>8}{figure(record, 'refresh_step_ms'):>12}{first:>14}"
                f"   {figure(record, 'loss_first')} to {figure(record, 'loss_last')}"
            )
        if any(record["compiled_ahead"] for record in self._records.values()):
            lines.append("* On a busy machine, so too long; --serial measures it properly.")
        self._session.say("\n".join(lines))


def figure(record: dict[str, Any], name: str) -> str:
    return "" if record.get(name) is None else f"{record[name]:.4g}"
