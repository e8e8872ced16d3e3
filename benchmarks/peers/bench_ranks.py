"""Measures how `gpt`'s throughput grows from one rank of one thread to several, in Weft and in PyTorch.

Every rank has a whole batch of its own. The runs are interleaved, so that a machine whose speed drifts treats
them alike. Run it with a Python that has PyTorch.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

import workloads as w

ROOT = Path(__file__).resolve().parents[2]
Record = dict[str, float]


def run_together(commands: Sequence[Sequence[object]]) -> list[Record]:
    """The JSON lines that the commands print."""
    processes = [subprocess.Popen([str(word) for word in c], stdout=subprocess.PIPE) for c in commands]
    try:
        lines = [line for process in processes for line in process.communicate()[0].splitlines()]
    finally:
        for process in processes:
            process.terminate()
    for process in processes:
        if process.returncode != 0:
            sys.exit(f"{process.args!r} ended with status {process.returncode}")
    return [json.loads(line) for line in lines if line.startswith(b"{")]


def weft(ranks: int, flags: Sequence[object]) -> Record:
    return run_together([[ROOT / "run", "-n", ranks, "bench", *flags]])[0]


def weft_apart(ranks: int, flags: Sequence[object]) -> Record:
    """The slowest of as many processes that never communicate: the most that this machine allows."""
    bench = ROOT / "build/release/benchmarks/bench"
    cores = sorted(os.sched_getaffinity(0))[:ranks]
    records = run_together([["taskset", "--cpu-list", core, bench, *flags] for core in cores])
    return max(records, key=lambda record: record["step_ms_median"])


def torch(ranks: int, flags: Sequence[object]) -> Record:
    command = [sys.executable, Path(__file__).with_name("bench_torch.py"), *flags, "--mode", "eager"]
    with tempfile.TemporaryDirectory() as folder:
        job = ["--ranks", ranks, "--meet-at", Path(folder) / "store"]
        return run_together([[*command, *job, "--rank", rank] for rank in range(ranks)])[0]


def optimizer_memory(record: Record) -> str:
    most = record["optimizer_mb"]
    least = record.get("optimizer_mb_min", most)
    return f"{most:.1f} MiB" if least == most else f"{least:.1f} to {most:.1f} MiB"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=8, help="steps after the first, in each run")
    parser.add_argument("--layers", type=int, default=6)
    args = parser.parse_args()
    if not 2 <= args.ranks <= len(os.sched_getaffinity(0)):
        parser.error(f"got --ranks {args.ranks}, but needs 2 or more, and a core for each")
    return args


def main() -> None:
    args = parse_arguments()
    ranks: int = args.ranks
    flags = ["gpt", "--threads", 1, "--steps", args.steps, "--layers", args.layers, "--seconds", 3600]
    # Each has its number of processes, and comes after the run that it is compared with.
    runs: dict[str, tuple[int, Callable[[], Record]]] = {
        "Weft": (1, lambda: weft(1, flags)),
        "Weft, data-parallel": (ranks, lambda: weft(ranks, flags)),
        "Weft, sharded optimizer": (ranks, lambda: weft(ranks, [*flags, "--sharded"])),
        "Weft, no communication": (ranks, lambda: weft_apart(ranks, flags)),
        "PyTorch": (1, lambda: torch(1, flags)),
        "PyTorch, DistributedDataParallel on gloo": (ranks, lambda: torch(ranks, flags)),
    }
    records: dict[str, list[Record]] = {name: [] for name in runs}
    for done in range(args.rounds):
        for name, (_, measure) in runs.items():
            records[name].append(measure())
            print(f"round {done + 1}: {name}: {records[name][-1]['step_ms_median']:.0f} ms", file=sys.stderr)

    sizes = w.SMALL["gpt"]
    assert isinstance(sizes, w.Transformer)
    print("| | Ranks | Step | Tokens/s | Against one rank (range of rounds) | Optimizer memory per rank |")
    print("|-|-|-|-|-|-|")
    alone: list[float] = []
    for name, (count, _) in runs.items():
        times = [record["step_ms_median"] for record in records[name]]
        alone = times if count == 1 else alone
        gains = [count * before / after for before, after in zip(alone, times, strict=True)]
        tokens = count * sizes.batch * sizes.tokens / median(times) * 1e3
        print(
            f"| {name} | {count} | {median(times):.0f} ms | {tokens:,.0f} "
            f"| {median(gains):.2f} ({min(gains):.2f} to {max(gains):.2f}) "
            f"| {optimizer_memory(records[name][0])} |"
        )


if __name__ == "__main__":
    main()
