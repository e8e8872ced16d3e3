"""Build Weft on a machine with a GPU, test it there, and time it beside PyTorch. See docs/gpu-check.md."""

import argparse
import itertools
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import building
from conformance import Suite, run_suite
from session import CORES, Session
from timing import PEERS, PRECISIONS, WORKLOADS, Measurement, Timings

STAGES = ["build", "conformance", "sanitizer", *PEERS]
# Weft's own kernels, and graphs that are replayed.
MEMCHECK = "LargeSizes.*/f32:Replay.*/holding_results:Replays.*:Transfers.*:AttentionInF32.OfViews"
# The kernels that use shared memory.
RACECHECK = "AttentionInF32.OfViews:" + ":".join(
    f"LargeSizes.Of{kind}/f32" for kind in ["Reductions", "Softmax", "Norms", "CrossEntropy"]
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("logs", type=Path, help="folder for the logs")
    add("--stages", nargs="+", choices=STAGES, default=STAGES, help="default: all")
    add("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS, help="default: all")
    add("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS, help="default: both")
    add("--tests", metavar="FILTER", help="a GoogleTest filter, for conformance and sanitizer")
    add("--seconds", type=float, default=470, help="limit on everything (default: %(default)s)")
    add("--test-seconds", type=float, default=130, help="limit on the tests (default: %(default)s)")
    add(
        "--serial",
        action="store_true",
        help="run torch.compile alone, so that its first step is timed fairly",
    )
    add("--build-dir", type=Path, default=building.BUILD, help="test and time a build made by other means")
    add("-D", dest="defines", action="append", default=[], metavar="NAME=VALUE", help="passed to CMake")
    return parser.parse_args()


def find_sanitizer() -> str:
    return shutil.which("compute-sanitizer") or str(building.toolkit() / "bin/compute-sanitizer")


def chosen_suites(arguments: argparse.Namespace) -> list[Suite]:
    program = arguments.build_dir.resolve() / "tests/backends/cuda/cuda_conformance"
    seconds = arguments.test_seconds
    suites = []
    if "conformance" in arguments.stages:
        suites.append(
            Suite("conformance", program, arguments.tests or "*", max(CORES * 3 // 4, 1), 30, seconds)
        )
    if "sanitizer" in arguments.stages:
        for tool, tests in [("memcheck", MEMCHECK), ("racecheck", RACECHECK)]:
            # Weft checks every return code itself, and expects some to be errors.
            wrapper = [find_sanitizer(), "--tool", tool, "--error-exitcode", "9", "--report-api-errors", "no"]
            processes = max(CORES // 8, 1)
            suites.append(
                Suite(
                    tool, program, arguments.tests or tests, processes, 3, seconds, wrapper, "sanitizer.log"
                )
            )
    return suites


def check(session: Session, timings: Timings, arguments: argparse.Namespace) -> None:
    suites = chosen_suites(arguments)
    peers = [peer for peer in PEERS if peer in arguments.stages]
    measurements = [
        Measurement(workload, precision, peer)
        for precision, workload, peer in itertools.product(arguments.precisions, arguments.workloads, peers)
    ]
    ahead = [] if arguments.serial else [item for item in measurements if item.peer != "weft"]

    # Whatever is not timed overlaps.
    with ThreadPoolExecutor(len(WORKLOADS) + len(suites)) as pool:
        jobs = [
            pool.submit(timings.start_ahead, [item for item in ahead if item.workload == workload])
            for workload in WORKLOADS
        ]
        if "build" in arguments.stages:
            targets = ["bench"] if "weft" in peers and not suites else ["bench", "cuda_conformance"]
            building.build(session, targets, [f"-D{define}" for define in arguments.defines])
        jobs += [pool.submit(run_suite, session, suite) for suite in suites]
        for job in jobs:
            job.result()

    for measurement in dict.fromkeys(measurements):
        timings.measure(measurement)


def main() -> None:
    arguments = parse_arguments()
    try:
        arguments.logs.mkdir(parents=True, exist_ok=True)
        (arguments.logs / "summary.txt").touch()
    except OSError as error:
        sys.exit(f"cannot write logs in '{arguments.logs}': {error.strerror}")

    session = Session(arguments.logs, arguments.seconds)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: session.stop())
    timings = Timings(session, arguments.build_dir.resolve() / "benchmarks/bench")
    try:
        check(session, timings, arguments)
    finally:
        timings.close()
        timings.report()
    session.say(
        f"{'some stages failed' if session.failed else 'all passed'}; the logs are in {arguments.logs}"
    )
    sys.exit(session.failed)


if __name__ == "__main__":
    main()
