"""Builds the cuda-reference preset."""

import importlib.util
import shutil
from pathlib import Path

from session import CORES, ROOT, Session

PRESET = "cuda-reference"
BUILD = ROOT / "build" / PRESET
SECONDS = 240
TOOLKIT_LIBRARIES = ["cudart", "nvrtc", "cublas", "cublasLt", "cusolver"]


def toolkit() -> Path:
    return Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").resolve().parents[1]


def in_python_packages(pattern: str) -> Path | None:
    spec = importlib.util.find_spec("nvidia")
    folders = (spec and spec.submodule_search_locations) or []
    return next((file for folder in folders for file in sorted(Path(folder).glob(pattern))), None)


def library_hints() -> list[str]:
    """Points CMake at pip's cuDNN, which is the one that PyTorch uses, and at what the toolkit lacks."""
    hints = {}
    if header := in_python_packages("*/include/cudnn_graph.h"):
        hints["WEFT_CUDNN_ROOT"] = str(header.parents[1])
    for name in TOOLKIT_LIBRARIES:
        library = in_python_packages(f"*/lib/lib{name}.so.*")
        if library and not any(toolkit().glob(f"lib*/lib{name}.so")):
            hints[f"CUDA_{name}_LIBRARY"] = str(library)
            hints["CMAKE_CXX_FLAGS"] = f"-idirafter {library.parents[1]}/include"
    return [f"-D{name}={value}" for name, value in hints.items()]


def build(session: Session, targets: list[str], cmake_arguments: list[str]) -> None:
    deadline = session.deadline(SECONDS)
    for command in (["nvidia-smi"], ["nvcc", "--version"], ["c++", "--version"], ["cmake", "--version"]):
        session.run(command, "build.log", deadline)

    configure = ["cmake", "--preset", PRESET, *library_hints(), *cmake_arguments]
    outcome = session.run(configure, "build.log", deadline)
    if outcome.status == 0:
        for line in outcome.output.splitlines():
            if "No CUDA back end" in line:
                session.fail(f"build: {line.removeprefix('-- ')}")
                return
        # Past an error, so that one program can still run if the other does not compile.
        command = ["ninja", "-C", str(BUILD), f"-j{CORES}", "-k0", "weft_cuda", *targets]
        outcome = session.run(command, "build.log", deadline)

    if outcome.status == 0:
        session.say("build: done")
    else:
        errors = [line for line in outcome.output.splitlines() if "error" in line.lower()]
        session.fail("\n  ".join([f"build: it {outcome.describe()}; see build.log", *errors[:8]]))
