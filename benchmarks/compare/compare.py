"""`./run bench --compare`: measures Weft and its peers in interleaved rounds, and reports as it goes."""

import os
import signal
import sys
from argparse import Namespace
from pathlib import Path
from time import monotonic

import chart
import report
from catalogue import CEILINGS, TITLES, WEFT, WORKLOADS
from options import DEFAULT_THREADS, parse_options
from results import Results, Round
from runner import RunError, Runner, check_same_work
from setting import describe_machine, describe_revision, install_peers
from summary import make_tables

RESULTS_FILE = "results.json"


def open_results(folder: Path, append: bool) -> Results:
    file, machine = folder / RESULTS_FILE, describe_machine()
    if not file.exists():
        folder.mkdir(parents=True, exist_ok=True)
        return Results(machine)
    if not append:
        raise ValueError(f"{file} exists; give --append to add rounds to it, or another --out")
    results = Results.load(file)
    if results.machine != machine:
        raise ValueError(f"{file} is from another machine ({results.machine}); give another --out")
    return results


def save(results: Results, folder: Path) -> None:
    def write(name: str, text: str) -> None:
        draft = folder / f"{name}.part"
        draft.write_text(text, encoding="utf-8")
        draft.replace(folder / name)

    write(RESULTS_FILE, results.to_json())
    write("report.md", report.markdown(results))
    write("chart.svg", chart.svg(make_tables(results.rounds)))


class Comparison:
    def __init__(self, options: Namespace, results: Results) -> None:
        self._options = options
        self._results = results
        self._revision = describe_revision()
        python = options.python.absolute() if options.python else install_peers(options.cache)
        log = options.out / "runs.log"
        self._runner = Runner(options.bench, python, not options.default_malloc, options.timeout, log)

    def run(self) -> None:
        options = self._options
        # Before the peers start, since libraries count the cores as they load.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
        threads = [] if options.threads == DEFAULT_THREADS else ["--threads", str(options.threads)]
        if not self._measured(CEILINGS, threads):
            frameworks = sorted({"jax" if peer == "jax" else "eager" for peer in options.peers})
            self._run_round(CEILINGS, threads, frameworks, [CEILINGS])

        flags = options.sizes + threads + ["--default-malloc"] * options.default_malloc
        for _ in range(options.rounds):
            for workload in options.workloads:
                # Weft goes first, to set the work that the others must match. They take turns to follow it.
                turn = self._measured(workload, flags) % len(options.peers)
                peers = [*options.peers[turn:], *options.peers[:turn]]
                programs = [WEFT, *(peer for peer in peers if peer in WORKLOADS[workload].peers)]
                self._run_round(
                    workload, flags, programs, WORKLOADS[workload].arguments.split() + options.sizes
                )

    def _measured(self, workload: str, flags: list[str]) -> int:
        """How many such rounds have figures."""
        return sum((r.workload, r.flags) == (workload, flags) for r in self._results.rounds if r.records)

    def _run_round(self, workload: str, flags: list[str], programs: list[str], arguments: list[str]) -> None:
        options = self._options
        limits = ["--threads", str(options.threads), "--seconds", str(options.seconds)]
        current = Round(workload, flags, self._revision)
        self._results.rounds.append(current)
        for program in programs:
            start = monotonic()
            try:
                record = self._runner.measure(program, arguments + limits)
                if WEFT in current.records:
                    check_same_work(record, current.records[WEFT])
                current.records[program] = record
            except RunError as error:
                current.failures[program] = str(error)
            save(self._results, options.out)
            outcome = f"failed: {current.failures[program]}" if program in current.failures else "done"
            print(
                f"{current.title}, {TITLES[program]} ({monotonic() - start:.0f} s): {outcome}",
                file=sys.stderr,
            )
            if WEFT in current.failures:
                return  # there is nothing to compare with


def compare(options: Namespace) -> int:
    results = open_results(options.out, options.append)
    earlier = len(results.rounds)
    try:
        Comparison(options, results).run()
        status = int(any(each.failures for each in results.rounds[earlier:]))
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    results.rounds = [each for each in results.rounds if each.records or each.failures]
    if results.rounds:
        save(results, options.out)
        print(report.markdown(results), end="")
        print(f"Saved in {options.out}", file=sys.stderr)
    return status


def main() -> None:
    # A run has a session of its own, so it ends only if this process lives to end it.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        sys.exit(compare(parse_options()))
    except (OSError, ValueError) as error:
        print(f"bench --compare: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
