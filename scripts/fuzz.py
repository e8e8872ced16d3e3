"""Build the fuzz targets, seed them from the fixtures of the tests, and run them."""

import argparse
import gzip
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from project import ROOT

BUILD = ROOT / "build" / "fuzz"
TEXT = "Hello, wörld! It's 2024: 你好 e\u0301 [MASK] <mask> <|endoftext|>  unaffable\n\t".encode()
TABLES = [
    b'text,label\n"a, ""b""",pos\n"two\nlines",neg\n',
    b'Title\n\nsentence1\tsentence2\tlabel\na\tb\t1.0\nc\t"d"\t0\n',
    b"sep=;\r\nid;review\r\n1;caf\xe9\r\n2;x\r\n",
    "# note\nfine|e\u0301\nbad|2\n".encode("utf-16"),
    b'{"text": "a", "label": 1}\n{"label": null, "text": "\\u00e9", "more": [{}]}\n',
]


def fixtures(*patterns: str) -> list[Path]:
    return sorted(path for pattern in patterns for path in (ROOT / "tests").glob(pattern))


def small_files(*patterns: str) -> list[bytes]:
    return [path.read_bytes() for path in fixtures(*patterns) if path.stat().st_size < 20_000]


def joined(files: Iterable[tuple[str, bytes]]) -> bytes:
    """Several files as one input, for split_files in fuzz/support.h."""
    return b"\n".join(f"==> {name} <==\n".encode() + contents for name, contents in files)


def idx_seeds() -> list[bytes]:
    packed = small_files("data/fixtures/arrays/*.idx.gz")
    return [*packed, *map(gzip.decompress, packed)]


def tokenizer_seeds() -> list[bytes]:
    return [
        joined([*((file.name, file.read_bytes()) for file in sorted(folder.iterdir())), ("text", TEXT)])
        for folder in fixtures("io/tokenizers/fixtures/*/")
    ]


def model_seeds() -> list[bytes]:
    names = ["config.json", "generation_config.json", "model.safetensors.index.json"]
    return [
        joined(
            (f"{folder.name}/{name}", (folder / name).read_bytes())
            for name in names
            if (folder / name).exists()
        )
        for folder in fixtures("pretrained/fixtures/*/", "speech/fixtures/small_whisper/")
    ]


# Each target's seeds, and its dictionary in fuzz/dictionaries.
TARGETS: dict[str, tuple[Callable[[], list[bytes]], str]] = {
    "safetensors": (lambda: small_files("io/fixtures/*.safetensors"), "safetensors"),
    "checkpoint": (lambda: small_files("io/checkpoints/fixtures/*.safetensors"), "safetensors"),
    "npy": (lambda: small_files("data/fixtures/arrays/*.npy"), "arrays"),
    "idx": (idx_seeds, "arrays"),
    "tokenizer": (tokenizer_seeds, "tokenizer"),
    "model_config": (model_seeds, "model_config"),
    "table": (lambda: TABLES, "table"),
}


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cpu_seconds_of(process: subprocess.Popen[bytes]) -> float:
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def fuzz(target: str, seconds: float) -> bool:
    """Return whether nothing was found. The corpus is kept, so each run goes on from the last."""
    seeds, dictionary = TARGETS[target]
    corpus = BUILD / "corpus" / target
    for folder in (corpus, BUILD / "findings"):
        folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)

    command = [
        f"{BUILD}/fuzz/fuzz_{target}",
        f"-dict=fuzz/dictionaries/{dictionary}.dict",
        f"-artifact_prefix={BUILD}/findings/{target}-",
        "-malloc_limit_mb=32",  # inputs have at most 20 kB
        "-timeout=300",
        "-print_final_stats=1",
        str(corpus),
    ]
    before = children_cpu_seconds()
    # In memory, where syncing a file costs nothing.
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as scratch:
        settings = {"TMPDIR": scratch, "WEFT_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
        # libFuzzer's own limit is on the wall clock, which says little on a busy machine.
        with subprocess.Popen(command, cwd=ROOT, env=os.environ | settings) as process:
            while process.poll() is None and cpu_seconds_of(process) < seconds:
                time.sleep(0.5)
            process.send_signal(signal.SIGUSR1)  # asks it to finish its input and stop
    is_clean = process.returncode == 0
    print(
        f"{target}: {'clean' if is_clean else 'FAILED'} after {children_cpu_seconds() - before:.0f} s of CPU",
        flush=True,
    )
    return is_clean


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run fuzz", description=__doc__)
    parser.add_argument("seconds", type=float, metavar="SECONDS", help="of CPU time, for each target")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"default: all of {', '.join(TARGETS)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"there is no target {', '.join(sorted(unknown))}; choose from {', '.join(TARGETS)}")

    for command in (["cmake", "--preset", "fuzz"], ["cmake", "--build", str(BUILD)]):
        if subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=False).returncode != 0:
            sys.exit("fuzz: the build failed")
    if failed := [target for target in arguments.targets or TARGETS if not fuzz(target, arguments.seconds)]:
        sys.exit(f"fuzz: findings in {', '.join(failed)}; the inputs are in {BUILD / 'findings'}")


if __name__ == "__main__":
    main()
