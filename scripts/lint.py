"""Check C++ with clang-format and clang-tidy, and Python with ruff and mypy."""

import argparse
import subprocess
import sys
from pathlib import Path

import clang_tidy
from project import CPP_SUFFIXES, ROOT, project_files


def succeeds(command: list[str], files: list[Path]) -> bool:
    return subprocess.run([*command, *files], cwd=ROOT, check=False).returncode == 0


def lint_cpp(files: list[Path], cache: Path, fix: bool) -> list[str]:
    failed = []
    print(f"clang-format, clang-tidy: {len(files)} files", flush=True)
    if not succeeds(["clang-format", "-i"] if fix else ["clang-format", "--dry-run", "--Werror"], files):
        failed.append("clang-format (--fix formats)")
    # Programs that test error messages are meant not to compile, and device code is text that NVRTC is given.
    compilable = [file for file in files if file.parent.name != "compile_errors" and file.suffix != ".cuh"]
    if not clang_tidy.check(compilable, cache / "clang-tidy"):
        failed.append("clang-tidy")
    return failed


def lint_python(files: list[Path], fix: bool) -> list[str]:
    failed = []
    print(f"ruff, mypy: {len(files)} files", flush=True)
    if not succeeds(["ruff", "check", "--quiet", "--fix" if fix else "--no-fix"], files):
        failed.append("ruff check")
    if not succeeds(["ruff", "format", "--quiet"] if fix else ["ruff", "format", "--quiet", "--diff"], files):
        failed.append("ruff format (--fix formats)")
    # A folder at a time: scripts import their neighbours, and two folders may use the same name.
    folders = sorted({file.parent for file in files})
    groups = [[file for file in files if file.parent == folder] for folder in folders]
    if False in [succeeds(["mypy", "--no-error-summary"], group) for group in groups]:
        failed.append("mypy")
    return failed


def lintable_file(name: str) -> Path:
    file = Path(name).resolve()
    if not file.is_file() or file.suffix not in (*CPP_SUFFIXES, ".py") or not file.is_relative_to(ROOT):
        raise argparse.ArgumentTypeError(f"'{name}' is not a .h, .cpp, .cuh or .py file of this project")
    return file


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run lint", description=__doc__)
    parser.add_argument("files", nargs="*", type=lintable_file, metavar="FILE", help="default: every file")
    parser.add_argument("--fix", action="store_true", help="format the files, and apply ruff's safe fixes")
    parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()

    files = arguments.files or project_files()
    failed = []
    if cpp := [file for file in files if file.suffix in CPP_SUFFIXES]:
        failed += lint_cpp(cpp, arguments.cache, arguments.fix)
    if python := [file for file in files if file.suffix == ".py"]:
        failed += lint_python(python, arguments.fix)
    if failed:
        sys.exit(f"lint failed: {', '.join(failed)}")
    print("lint passed")


if __name__ == "__main__":
    main()
