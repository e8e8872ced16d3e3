"""Check that public headers need only the standard library and Boost, and compile with GCC 12."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from project import BUILD, ENVIRONMENT, ROOT, in_parallel, includes_of, shorten_paths

OLDEST_COMPILER = "g++-12"
# Programs that instantiate the headers' templates the way that users do.
PROGRAM_PATTERNS = ("tests/**/design*.cpp", "tests/budget/*.cpp")

# Those two parts of Boost are the ones that cmake/Install.cmake bundles.
PERMITTED_INCLUDE = re.compile(r"[a-z_]+|boost/(pfr|preprocessor)/.+|weft/(?!backends/).+")


def public_headers() -> list[Path]:
    names = subprocess.check_output(["cmake", "-P", ROOT / "cmake" / "PublicHeaders.cmake"], text=True)
    return [ROOT / name for name in names.split()]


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
