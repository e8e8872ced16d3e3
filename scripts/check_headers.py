"""Check that public headers need only the standard library and Boost, and compile with GCC 12."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from project import BUILD, ENVIRONMENT, ROOT, in_parallel, shorten_paths

OLDEST_COMPILER = "g++-12"
PUBLIC_FOLDERS = ("nn", "optim", "io", "models")
# Programs that instantiate the headers' templates the way that users do.
PROGRAM_PATTERNS = ("tests/**/design*.cpp", "tests/budget/*.cpp")

INCLUDE = re.compile(r'^\s*#\s*include\s*[<"](.+?)[>"]', re.MULTILINE)
PERMITTED_INCLUDE = re.compile(r"[a-z_]+|boost/.+|weft/(?!backends/).+")


def includes_of(header: Path) -> list[str]:
    return INCLUDE.findall(header.read_text(encoding="utf-8"))


def public_headers() -> list[Path]:
    """weft.h, distributed/mpi.h, the headers of the public folders, and all that they lead to."""
    pending = [ROOT / "weft.h", ROOT / "distributed" / "mpi.h"]
    pending += [header for folder in PUBLIC_FOLDERS for header in (ROOT / folder).glob("*.h")]
    found = set()
    while pending:
        header = pending.pop()
        if header not in found:
            found.add(header)
            pending += [ROOT / n.removeprefix("weft/") for n in includes_of(header) if n.startswith("weft/")]
    return sorted(found)


def forbidden_includes(header: Path) -> list[str]:
    return [
        f"{header}: a public header includes {name}; move what needs it into a source file\n"
        for name in includes_of(header)
        if not PERMITTED_INCLUDE.fullmatch(name)
    ]


def compiler_errors(file: Path) -> str:
    """Each header is compiled alone, which shows too that it includes what it needs."""
    command = [OLDEST_COMPILER, "-std=c++20", "-fsyntax-only", "-Wall", "-Wextra", "-Werror"]
    command += ["-Wno-missing-field-initializers", f"-I{BUILD}/include", f"-I{ROOT}/tests"]
    command += ["-isystem", f"{ENVIRONMENT}/include", "-x", "c++", "-"]
    name = f"<weft/{file.relative_to(ROOT)}>" if file.suffix == ".h" else f'"{file}"'
    result = subprocess.run(command, input=f"#include {name}\n", capture_output=True, text=True, check=False)
    return f"{file} fails with {OLDEST_COMPILER}:\n{result.stderr}" if result.returncode else ""


def programs() -> list[Path]:
    found = []
    for pattern in PROGRAM_PATTERNS:
        found += sorted(ROOT.glob(pattern)) or sys.exit(f"check_headers: no program matches {pattern}")
    return found


def main() -> None:
    if shutil.which(OLDEST_COMPILER) is None:
        sys.exit(f"check_headers: install {OLDEST_COMPILER}, the oldest compiler that the headers support")
    headers = public_headers()
    problems = [problem for header in headers for problem in forbidden_includes(header)]
    problems += filter(None, in_parallel(compiler_errors, programs() + headers))
    if problems:
        sys.exit(shorten_paths("".join(problems)))
    print(f"{len(headers)} public headers need only the standard library and Boost, and pass with GCC 12")


if __name__ == "__main__":
    main()
