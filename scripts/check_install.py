"""Build tests/outside away from the checkout and train with it: from the archive, then by FetchContent."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from check_headers import OLDEST_COMPILER, public_headers
from project import BUILD, ENVIRONMENT, JOBS, ROOT

# All that a machine with no conda environment has.
BARE = {"PATH": "/usr/bin:/bin"}
OPTIONAL_PARTS = ["CUDA", "MPI", "BUILD_HUB", "BUILD_AUDIO", "BUILD_IMAGES"]


def require(condition: object, problem: str) -> None:
    if not condition:
        sys.exit(f"check_install: {problem}")


def attempt(folder: Path, variables: dict[str, str], *command: str | Path) -> tuple[int, str]:
    result = subprocess.run(
        command, cwd=folder, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
    )
    return result.returncode, result.stdout.decode(errors="replace")


def run(folder: Path, variables: dict[str, str], *command: str | Path) -> str:
    status, output = attempt(folder, variables, *command)
    require(status == 0, f"{shlex.join(map(str, command))} ended with status {status}:\n{output}")
    return output


def require_no_trace_of_this_machine(what: str, text: str) -> None:
    for folder in (ROOT, ENVIRONMENT):
        require(f"{folder}/" not in text, f"{what} leads to {folder}")


def run_bare(folder: Path, *command: str | Path) -> str:
    """The environment and the checkout are still on the disk, so the loader says what it took from where."""
    with tempfile.TemporaryDirectory() as logs:
        output = run(folder, BARE | {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": f"{logs}/loader"}, *command)
        searches = "".join(log.read_text() for log in Path(logs).iterdir())
    require("libweft.so" in searches, f"the loader kept no record of {command[0]}")
    require_no_trace_of_this_machine(f"loading {command[0]}", searches)
    return output


def unpack_archive(scratch: Path) -> Path:
    run(BUILD, dict(os.environ), "cpack", "-B", scratch / "packed")
    (archive,) = (scratch / "packed").glob("*.tar.gz")
    run(scratch, BARE, "tar", "xf", archive)
    print(f"{archive.name}: {archive.stat().st_size / 2**20:.0f} MiB")
    return (scratch / archive.name.removesuffix(".tar.gz")).rename(scratch / "moved weft")


def check_contents(prefix: Path) -> None:
    include = prefix / "include" / "weft"
    headers = sorted(ROOT / file.relative_to(include) for file in include.rglob("*") if file.is_file())
    require(headers == sorted(public_headers()), "the installed headers are not the public ones")
    for file in (prefix / "lib" / "cmake" / "weft").iterdir():
        require_no_trace_of_this_machine(file.name, file.read_text())
    notice = (prefix / "share" / "licenses" / "weft" / "THIRD_PARTY.txt").read_text()
    for package in ("libboost-headers", "libopenblas", "libstdcxx", "onednn"):
        require(f"\n{package} " in notice, f"THIRD_PARTY.txt leaves out {package}")


def check_examples(prefix: Path, folder: Path) -> None:
    for source in (ROOT / "examples").glob("*.cpp"):
        run_bare(folder, prefix / "bin" / f"weft-{source.stem}", "--help")

    transformer: list[str | Path] = [prefix / "bin" / "weft-transformer", "--threads", "1", "--json"]
    transformer += ["--layers", "1", "--width", "32", "--context", "16", "--sample-bytes", "0", "--steps"]
    before, after = (
        json.loads(run_bare(folder, *transformer, steps, "--out", steps).splitlines()[-1])["val_loss"]
        for steps in ("1", "100")
    )
    require(after < 0.9 * before, f"weft-transformer's loss went from {before} to {after}")
    print(f"weft-transformer took the loss from {before:.2f} to {after:.2f}")

    # The two plugins need libraries that the archive leaves to the machine.
    if (BUILD / "libweft_cuda.so").exists():
        _, output = attempt(folder, BARE | {"LD_DEBUG": "files"}, *transformer, "1", "--device", "cuda")
        require(re.search(r"file=.*moved weft/.*libweft_cuda\.so", output), "the CUDA plugin is not found")
    with_mpi = dict(os.environ, LD_LIBRARY_PATH=str(ENVIRONMENT / "lib"))
    launcher = ROOT / "scripts" / "launch_ranks.sh"
    run(folder, with_mpi, launcher, "--offline", "2", *transformer, "2", "--out", "ranks")


def check_find_package(scratch: Path) -> None:
    prefix = unpack_archive(scratch)
    check_contents(prefix)
    project = shutil.copytree(ROOT / "tests" / "outside", scratch / "finds")
    variables = BARE | {"CXX": OLDEST_COMPILER, "CXXFLAGS": "-Wall -Werror"}
    run(project, variables, "cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run(project, variables, "cmake", "--build", "build", "--parallel", str(JOBS))
    run_bare(project, "build/images")
    print(f"find_package, {OLDEST_COMPILER}: {run_bare(project, 'build/train')}", end="")
    (scratch / "elsewhere").mkdir()
    check_examples(prefix, scratch / "elsewhere")


def commit_working_tree(repository: Path) -> None:
    """A repository of its own, so that what is checked is the files as they are now, committed or not."""
    repository.mkdir()
    git = ["git", f"--git-dir={repository}", f"--work-tree={ROOT}", "-c", "user.name=-", "-c", "user.email=-"]
    for step in ("init --initial-branch=main", "add --all", "commit --message=snapshot"):
        run(ROOT, BARE, *git, *step.split())


def check_nothing_leaks(build: Path, source: Path) -> None:
    commands = json.loads((build / "compile_commands.json").read_text())
    for folder in ("tests", "examples", "benchmarks"):
        built = [entry for entry in commands if Path(entry["file"]).is_relative_to(source / folder)]
        require(not built, f"FetchContent builds Weft's {folder}")
    (own,) = (entry["command"] for entry in commands if entry["file"].endswith("/train.cpp"))
    flags = [word for word in shlex.split(own) if re.match("-[DOWfm]", word)]
    require(not flags, f"Weft adds {flags} to its parent's flags")


def check_fetch_content(scratch: Path) -> None:
    commit_working_tree(scratch / "weft.git")
    project = shutil.copytree(ROOT / "tests" / "outside", scratch / "fetches")
    configure = ["cmake", "-G", "Unix Makefiles", f"-DWEFT_URL={(scratch / 'weft.git').as_uri()}"]

    without_onednn = [*configure, "-B", "failing", "-DCMAKE_DISABLE_FIND_PACKAGE_dnnl=ON"]
    status, output = attempt(project, BARE | {"CXX": OLDEST_COMPILER}, *without_onednn)
    require(status and "oneDNN" in output and "environment.yml" in output, f"with no oneDNN:\n{output}")

    # ccache sees each path from the compiler's folder, which under Make is the target's own. With Weft's
    # folders and flags as the release preset has them, the objects of libweft.so are found, not compiled.
    source = project / "weft"
    log = scratch / "ccache.log"
    variables = dict(os.environ, CCACHE_BASEDIR=str(project), CCACHE_NOHASHDIR="1", CCACHE_STATSLOG=str(log))
    configure += [
        f"-DWEFT_FETCH_OPTIONS=SOURCE_DIR;{source};BINARY_DIR;{source / BUILD.relative_to(ROOT)}",
        f"-DCMAKE_PREFIX_PATH={ENVIRONMENT}",
        "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache",
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
        "-DWEFT_WARNINGS_AS_ERRORS=ON",
        *(f"-DWEFT_{part}=OFF" for part in OPTIONAL_PARTS),
    ]
    run(project, variables, *configure, "-B", "build")
    check_nothing_leaks(project / "build", source)
    run(project, variables, "cmake", "--build", "build", "--parallel", str(JOBS))
    compiled = log.read_text().splitlines().count("cache_miss")
    print(f"FetchContent, {compiled} files not in ccache: {run(project, BARE, 'build/train')}", end="")


def main() -> None:
    for tool in (OLDEST_COMPILER, "cmake", "make", "git"):
        require(shutil.which(tool, path=BARE["PATH"]), f"install the system's {tool}")
    with tempfile.TemporaryDirectory() as scratch:
        check_find_package(Path(scratch))
        check_fetch_content(Path(scratch))


if __name__ == "__main__":
    main()
