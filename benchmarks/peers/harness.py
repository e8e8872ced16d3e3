"""The flags, the timing and the JSON line that every peer shares with `bench`."""

import argparse
import json
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from time import perf_counter

import workloads as w

Record = dict[str, object]
Step = Callable[[], object]

SIZE_FLAGS = ["layers", "width", "heads", "tokens", "batch", "side"]


def make_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("workload", choices=["mlp", *w.SMALL, "small_ops", "ceilings"])
    add("--large", action="store_true", help="take the model and batch that fill a GPU")
    add("--bf16", action="store_true", help="decode with weights and caches in bf16")
    add("--threads", type=int, default=2, help="threads, and cores to pin them to")
    add("--steps", type=int, help="steps after the first")
    add("--seconds", type=float, default=60, help="time limit on those steps")
    for name in SIZE_FLAGS:
        add(f"--{name}", type=int, help="replaces that size of the workload")
    return parser


def parse_arguments(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """The flags, and as `sizes` what they make of the workload's."""
    args = parser.parse_args()
    sizes = (w.LARGE if args.large else w.SMALL).get(args.workload)
    changes = {name: getattr(args, name) for name in SIZE_FLAGS if getattr(args, name)}
    unused = [name for name in changes if not hasattr(sizes, name)]
    unused += ["large"] * (args.large and sizes is None) + ["bf16"] * (
        args.bf16 and args.workload != "decode"
    )
    if unused:
        parser.error(f"got --{unused[0]}, but {args.workload} has no use for it")
    args.sizes = sizes and replace(sizes, **changes)
    return args


def pin_to_cores(first: int, count: int) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[first:][:count])


def timed(step: Step) -> float:
    start = perf_counter()
    step()
    return perf_counter() - start


def step_figures(first_seconds: float, seconds: Sequence[float]) -> Record:
    ms = sorted(1e3 * time for time in seconds)
    return {
        "first_step_s": first_seconds,
        "steps": len(ms),
        "step_ms_min": ms[0],
        "step_ms_median": median(ms),
        "step_ms_p99": ms[math.ceil(0.99 * len(ms)) - 1],
        "step_ms_max": ms[-1],
    }


def time_training(
    args: argparse.Namespace, step: Callable[[], float], settle: Callable[[Step], None] | None = None
) -> Record:
    """Times a first step and those that the flags allow. In between, `settle` may take uncounted ones."""
    seconds: list[float] = []
    losses: list[float] = []

    def take_step() -> None:
        start = perf_counter()
        losses.append(step())
        seconds.append(perf_counter() - start)

    take_step()
    if settle:
        settle(take_step)
    skipped = len(seconds)
    last = skipped + (args.steps or w.STEPS[args.workload])
    is_soap = args.workload == "bert_soap"
    deadline = math.inf if is_soap else perf_counter() + args.seconds  # a limit could cut off the refresh
    while len(seconds) == skipped or (len(seconds) < last and perf_counter() < deadline):
        take_step()

    record = step_figures(seconds[0], seconds[skipped:]) | {"loss_first": losses[0], "loss_last": losses[-1]}
    if is_soap:
        for name, refreshes in [("plain_step_ms", False), ("refresh_step_ms", True)]:
            times = [seconds[i] for i in range(skipped, last) if (i % w.SOAP_FREQUENCY == 0) == refreshes]
            record[name] = 1e3 * median(times) if times else None
    return record


def time_varlen(steps: Sequence[Step]) -> Record:
    """Runs each length once from cold, and then once more."""
    cold = [timed(step) for step in steps]
    warm = [timed(step) for step in steps]
    return step_figures(cold[0], cold[1:]) | {"total_s": sum(cold), "warm_total_s": sum(warm)}


def time_decode(prefill: Step, next_token: Step) -> Record:
    """Generates twice: the first time compiles, and the second is reported."""
    prefill()
    cold = [timed(next_token) for _ in range(w.NEW_TOKENS)]
    prefill_seconds = timed(prefill)
    warm = [timed(next_token) for _ in range(w.NEW_TOKENS)]
    return step_figures(cold[0], warm) | {"prefill_ms": 1e3 * prefill_seconds}


def ceiling_figures(products: Sequence[Step], copy: Step, read: Step) -> Record:
    """The best of ten tries at each: of square matrix products by any route, and of passes over a stream."""

    def per_nanosecond(amount: int, step: Step) -> float:
        return amount / min(timed(step) for _ in range(10)) / 1e9

    stream_bytes = 4 * w.STREAM_FLOATS
    return {
        "gemm_gflops": max(per_nanosecond(2 * w.GEMM_SIDE**3, product) for product in products),
        "copy_gb_s": per_nanosecond(2 * stream_bytes, copy),  # read, and written
        "read_gb_s": per_nanosecond(stream_bytes, read),
    }


def print_record(args: argparse.Namespace, figures: Record) -> None:
    status = Path("/proc/self/status").read_text()
    record = {"workload": args.workload, "size": "large" if args.large else "small", "threads": args.threads}
    process = {
        "peak_rss_mb": int(status.split("VmHWM:")[1].split()[0]) // 1024,
        "malloc": "tuned" if "malloc" in os.environ.get("GLIBC_TUNABLES", "") else "default",
    }
    print(json.dumps(record | figures | process), flush=True)
