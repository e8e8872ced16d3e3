"""What the checks share. They are started by ./run, inside the environment."""

import os
import re
import subprocess
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "release"
ENVIRONMENT = Path(os.environ["CONDA_PREFIX"])
CPP_SUFFIXES = (".h", ".cpp", ".cuh")
JOBS = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or len(os.sched_getaffinity(0)))

Item = TypeVar("Item")
Result = TypeVar("Result")


def project_files() -> list[Path]:
    """Every file that git does not ignore, committed or not."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return sorted({ROOT / name for name in names if (ROOT / name).is_file()})


def includes_of(file: Path) -> list[str]:
    return re.findall(r'^\s*#\s*include\s*[<"](.+?)[>"]', file.read_text(encoding="utf-8"), re.MULTILINE)


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    pool = ThreadPoolExecutor(JOBS)
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)


def shorten_paths(text: str) -> str:
    """Name files from the project's root, and headers by where they lie rather than by their weft/ link."""
    return text.replace(f"{BUILD}/include/weft/", "").replace(f"{ROOT}/", "")
