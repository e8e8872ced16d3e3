"""Builds the cuda-reference preset."""

import importlib.util
from pathlib import Path

from session import CORES, ROOT, Session

PRESET = "cuda-reference"
BUILD = ROOT / "build" / PRESET
SECONDS = 240


def cudnn_of_python() -> Path | None:
    """Where pip puts cuDNN. If it is there, PyTorch uses it, and so both sides have the same."""
    spec = importlib.util.find_spec("nvidia")
    folders = [Path(folder) / "cudnn" for folder in (spec and spec.submodule_search_locations) or []]
    return next((folder for folder in folders if (folder / "include" / "cudnn_graph.h").is_file()), None)


def build(session: Session, targets: list[str], cmake_arguments: list[str]) -> None:
    deadline = session.deadline(SECONDS)
    for command in (["nvidia-smi"], ["nvcc", "--version"], ["c++", "--version"], ["cmake", "--version"]):
        session.run(command, "build.log", deadline)

    cudnn = cudnn_of_python()
    hints = [f"-DWEFT_CUDNN_ROOT={cudnn}"] if cudnn else []
    outcome = session.run(["cmake", "--preset", PRESET, *hints, *cmake_arguments], "build.log", deadline)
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
