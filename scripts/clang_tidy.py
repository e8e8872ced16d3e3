"""Run clang-tidy, remembering by content which translation units have passed."""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from project import BUILD, ENVIRONMENT, JOBS, ROOT, in_parallel, project_files, shorten_paths

TIDY = ["clang-tidy", "--quiet", "--experimental-custom-checks"]
# conda-forge's GCC searches the environment without being told, so CMake leaves it out.
EXTRA_FLAGS = ["-isystem", str(ENVIRONMENT / "include"), "-Wno-unknown-warning-option"]
FINDING_START = re.compile(r"^(?=\S.*: (?:warning|error): )", re.MULTILINE)


@dataclass
class Unit:
    source: Path
    command: list[str]  # the compiler and its flags, without the input or output
    inputs: set[Path] = field(default_factory=set)  # empty if preprocessing fails


def built_units() -> dict[Path, Unit]:
    units = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text(encoding="utf-8")):
        arguments = shlex.split(entry["command"])
        source = Path(entry["file"])
        # The -f flags tune GCC's code generation, and Clang refuses those that it does not know.
        command = [word for word in arguments[: arguments.index("-o")] if not word.startswith("-f")]
        units[source] = Unit(source, command + EXTRA_FLAGS)
    return units


def borrowed_unit(file: Path, built: dict[Path, Unit]) -> Unit:
    """A unit for a file that no target compiles, with the flags of its nearest neighbour."""
    neighbour = max(built, key=lambda source: len(os.path.commonpath([source, file])))
    language = "c++-header" if file.suffix == ".h" else "c++"
    return Unit(file, [*built[neighbour].command, "-x", language])


def database_of(units: list[Unit], folder: str) -> Path:
    entries = [
        {"directory": str(BUILD), "file": str(unit.source), "arguments": [*unit.command, str(unit.source)]}
        for unit in units
    ]
    path = Path(folder, "compile_commands.json")
    path.write_text(json.dumps(entries), encoding="utf-8")
    return path


@functools.cache
def real_path(name: str) -> Path:
    return (BUILD / name).resolve()


def find_inputs(units: list[Unit]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = ["clang-scan-deps", "-format=experimental-full", "-j", str(JOBS)]
        command.append(f"-compilation-database={database_of(units, folder)}")
        # It lists no commands for a unit that it cannot scan; clang-tidy will then say why.
        scan = subprocess.run(command, capture_output=True, text=True, check=False)
    by_source = {unit.source: unit for unit in units}
    for scanned in json.loads(scan.stdout)["translation-units"]:
        for job in scanned["commands"]:
            by_source[Path(job["input-file"])].inputs = {real_path(name) for name in job["file-deps"]}


def units_covering(files: list[Path]) -> list[Unit]:
    """A unit for each source. A header is checked through a unit that includes it, or else by itself."""
    built = built_units()
    find_inputs(list(built.values()))
    units = [built.get(file) or borrowed_unit(file, built) for file in files if file.suffix != ".h"]
    for header in (file for file in files if file.suffix == ".h"):
        if not any(header in unit.inputs for unit in units):
            includers = [unit for unit in built.values() if header in unit.inputs]
            units.append(min(includers or [borrowed_unit(header, built)], key=lambda unit: len(unit.inputs)))
    if borrowed := [unit for unit in units if unit.source not in built]:
        find_inputs(borrowed)
    return units


@functools.cache
def digest_of(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


class PassedUnits:
    """One empty file per pass, named after all that the verdict depends on, wherever the checkout lies."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        version = subprocess.check_output(["clang-tidy", "--version"], text=True)
        self._tool = [*TIDY, *re.findall(r"version \S+", version)]
        self._configs = {file for file in project_files() if file.name == ".clang-tidy"}

    def __contains__(self, unit: Unit) -> bool:
        return bool(unit.inputs) and self._marker(unit).exists()

    def add(self, unit: Unit) -> None:
        self._marker(unit).touch()

    def _marker(self, unit: Unit) -> Path:
        def portable(text: str) -> str:
            return text.replace(str(ENVIRONMENT), "<environment>").replace(str(ROOT), "<root>")

        contents = sorted(portable(f"{file} {digest_of(file)}") for file in unit.inputs | self._configs)
        facts = [*self._tool, *map(portable, [str(unit.source), *unit.command]), *contents]
        return self._folder / hashlib.sha256("\0".join(facts).encode()).hexdigest()


def check(files: list[Path], cache: Path) -> bool:
    """Print each finding once, however many units share its header. Return whether there were none."""
    passed = PassedUnits(cache)
    units = units_covering(files)
    stale = [unit for unit in units if unit not in passed]
    print(f"  {len(stale)} translation units to check; {len(units) - len(stale)} passed before", flush=True)

    def findings_of(unit: Unit) -> list[str]:
        with tempfile.TemporaryDirectory() as folder:
            command = [*TIDY, f"-p={database_of([unit], folder).parent}", str(unit.source)]
            result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode == 0:
            passed.add(unit)
            return []
        return FINDING_START.split(result.stdout or f"{unit.source}: clang-tidy failed\n{result.stderr}")

    seen: set[str] = set()
    for findings in in_parallel(findings_of, stale):
        for finding in findings:
            text = shorten_paths(finding)
            if (headline := text.partition("\n")[0]) not in seen:
                seen.add(headline)
                print(text, end="", flush=True)
    return not seen
