"""The command line of `./run bench --compare`."""

import argparse
import os
import time
from pathlib import Path

from catalogue import PEERS, WORKLOADS

DEFAULT_THREADS = 2
SIZES = {
    "layers": "depth of a transformer",
    "width": "width of a transformer; its hidden layers are four times as wide",
    "heads": "attention heads, which must divide the width",
    "tokens": "length of a sequence",
    "batch": "sequences or images in a batch",
    "side": "height and width of unet's images",
}
DESCRIPTION = """Runs workloads in Weft, PyTorch and JAX in interleaved rounds, and prints medians, ranges and
ratios as Markdown. After every run it rewrites results.json, report.md and chart.svg in --out, so Ctrl-C
loses only the run in progress. The status is 1 if a run failed."""


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"got '{text}', but needs a whole number, 1 or more")
    return int(text)


def peer_list(text: str) -> list[str]:
    if not set(text.split(",")) <= set(PEERS):
        raise argparse.ArgumentTypeError(f"got '{text}', but needs some of {','.join(PEERS)}")
    return [peer for peer in PEERS if peer in text.split(",")]


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="./run bench --compare", description=DESCRIPTION, allow_abbrev=False
    )
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help=f"default: all of {', '.join(WORKLOADS)}")
    add("--rounds", type=count, default=3, help="default: %(default)s")
    add("--peers", type=peer_list, default=",".join(PEERS), help="default: %(default)s")
    add("--threads", type=count, default=DEFAULT_THREADS, help="and cores for them (default: %(default)s)")
    add("--seconds", type=count, default=8, help="limit on a run's repeated steps (default: %(default)s)")
    add("--timeout", type=count, default=1800, help="seconds before a run is given up (default: %(default)s)")
    for name, meaning in SIZES.items():
        add(f"--{name}", type=count, help=meaning)
    add(
        "--default-malloc",
        action="store_true",
        help="do not tune the peers' malloc for speed, which can raise their peak memory",
    )
    add("--out", type=Path, metavar="DIR", help="default: a new folder in out/compare")
    add("--append", action="store_true", help="add these rounds to those in --out")
    add("--python", type=Path, metavar="FILE", help="a Python that has the peers; nothing is then installed")
    add("--bench", type=Path, required=True, help=argparse.SUPPRESS)
    add("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    add("--compare", action="store_true", help=argparse.SUPPRESS)
    return parser


def parse_options() -> argparse.Namespace:
    """The flags, with those for sizes also as the words `sizes`."""
    parser = make_parser()
    options = parser.parse_intermixed_args()
    sizes = {name: value for name in SIZES if (value := getattr(options, name))}
    options.sizes = [word for name, value in sizes.items() for word in (f"--{name}", str(value))]
    options.workloads = list(dict.fromkeys(options.workloads or WORKLOADS))
    for workload in options.workloads:
        if workload not in WORKLOADS:
            parser.error(f"got '{workload}', but the workloads with peers are {', '.join(WORKLOADS)}")
        for name in sizes:
            if name not in WORKLOADS[workload].sizes:
                takers = ", ".join(other for other, each in WORKLOADS.items() if name in each.sizes)
                parser.error(f"got --{name}, but {workload} has no use for it; name some of {takers}")
    if options.threads > (cores := len(os.sched_getaffinity(0))):
        parser.error(f"needs a core for each of {options.threads} threads, but has {cores}; lower --threads")
    if options.python and not (options.python.is_file() and os.access(options.python, os.X_OK)):
        parser.error(f"got --python {options.python}, which is not the path of a program")
    if options.append and not options.out:
        parser.error("got --append, which needs --out")
    options.out = options.out or Path("out/compare", time.strftime("%Y%m%d-%H%M%S"))
    return options
