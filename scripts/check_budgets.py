"""Check what a small training program costs its user: time to compile, and size."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from project import BUILD, ROOT

PROGRAM = ROOT / "tests" / "budget" / "mlp.cpp"
COMPILE_SECONDS = 5.0
PROGRAM_KIB = 128
LIBRARY_KIB = 8192
ATTEMPTS = 3


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds_to_build(executable: Path) -> float:
    """CPU time to compile and link, which depends far less than wall time on what else is running."""
    command = ["g++", "-std=c++20", "-O2", f"-I{BUILD}/include", str(PROGRAM), f"-L{BUILD}", "-lweft"]
    before = children_cpu_seconds()
    subprocess.run([*command, "-o", str(executable)], check=True)
    return children_cpu_seconds() - before


def stripped_kib(binary: Path, scratch: Path) -> float:
    strip = subprocess.check_output(["g++", "-print-prog-name=strip"], text=True).strip()
    subprocess.run([strip, binary, "-o", scratch / "stripped"], check=True)
    return (scratch / "stripped").stat().st_size / 1024


def within_budget(what: str, measured: float, budget: float, unit: str) -> bool:
    within = measured <= budget
    print(f"{what}: {measured:.1f} {unit}, {'within' if within else 'OVER'} its budget of {budget:g} {unit}")
    return within


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        executable = scratch / "mlp"
        seconds = min(seconds_to_build(executable) for _ in range(ATTEMPTS))
        verdicts = [
            within_budget("Building the MLP program", seconds, COMPILE_SECONDS, "s"),
            within_budget("The MLP program", stripped_kib(executable, scratch), PROGRAM_KIB, "KiB"),
            within_budget("libweft.so", stripped_kib(BUILD / "libweft.so", scratch), LIBRARY_KIB, "KiB"),
        ]
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
