"""Runs a GoogleTest program in many processes, so that a crash or a hang loses one test alone."""

import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from session import Session

SKIPPED_STATUS = 77  # there is no GPU
VERDICT = re.compile(r"\[ +(RUN|OK|FAILED|SKIPPED) +\] ([\w/]+\.[\w/]+)")
MOST_NAMES_SHOWN = 30


@dataclass(frozen=True)
class Suite:
    name: str
    program: Path
    filter: str
    processes: int
    tests_per_process: int
    seconds: float
    wrapper: list[str] = field(default_factory=list)
    log: str = "conformance.log"


def parse_listing(listing: str) -> list[str]:
    tests, suite = [], None
    for line in listing.splitlines():
        if match := re.match(r"([\w/]+\.)( |$)", line):
            suite = match[1]
        elif suite and (match := re.match(r"  ([\w/]+)", line)):
            tests.append(suite + match[1])
    return [test for test in tests if "DISABLED_" not in test]


def run_batch(session: Session, suite: Suite, tests: list[str], deadline: float) -> dict[str, str]:
    """Each test's verdict. After a failure the rest get a new process, as a CUDA error may spoil the old."""
    verdicts: dict[str, str] = {}
    while left := [test for test in tests if test not in verdicts]:
        command = [
            *suite.wrapper,
            str(suite.program),
            "--gtest_fail_fast",
            f"--gtest_filter={':'.join(left)}",
        ]
        outcome = session.run(command, suite.log, deadline)
        seen = {test: verdict for verdict, test in VERDICT.findall(outcome.output) if test in left}
        failure = next((test for test, verdict in seen.items() if verdict in ("FAILED", "RUN")), None)
        if not seen:
            reason = "there is no GPU" if outcome.status == SKIPPED_STATUS else f"it {outcome.describe()}"
            return verdicts | dict.fromkeys(left, f"did not run, as {reason}")
        for test, verdict in seen.items():
            if test == failure:  # those after it are reported as skipped
                verdicts[test] = "failed" if verdict == "FAILED" else outcome.describe()
                break
            if failure is None and outcome.status != 0:  # the sanitizer objected, or it crashed at the end
                verdicts[test] = f"passed in a process that {outcome.describe()}"
            else:
                verdicts[test] = "passed" if verdict == "OK" else "skipped"
    return verdicts


def run_suite(session: Session, suite: Suite) -> None:
    deadline = session.deadline(suite.seconds)
    listing = session.run(
        [suite.program, "--gtest_list_tests", f"--gtest_filter={suite.filter}"], suite.log, deadline
    )
    tests = parse_listing(listing.output)
    if listing.status != 0 or not tests:
        session.fail(f"{suite.name}: {suite.program.name} {listing.describe()} and lists no test to run")
        return

    # Neighbours take about as long as each other, so they are dealt out like cards.
    count = min(len(tests), max(suite.processes, len(tests) // suite.tests_per_process))
    batches = [tests[first::count] for first in range(count)]
    by_verdict = defaultdict(list)
    with ThreadPoolExecutor(suite.processes) as pool:
        for verdicts in pool.map(lambda batch: run_batch(session, suite, batch, deadline), batches):
            for test, verdict in verdicts.items():
                by_verdict[verdict].append(test)

    lines = [f"{suite.name}: {len(by_verdict.pop('passed', []))} of {len(tests)} passed"]
    for verdict, names in sorted(by_verdict.items()):
        names.sort()
        session.write("not_passed.txt", "".join(f"{suite.name}: {name} {verdict}\n" for name in names))
        more = ["..."] * (len(names) > MOST_NAMES_SHOWN)
        lines.append(f"{len(names)} {verdict}: {' '.join(names[:MOST_NAMES_SHOWN] + more)}")
    report = session.say if set(by_verdict) <= {"skipped"} else session.fail
    report("\n  ".join(lines))
