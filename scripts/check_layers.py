"""Check that every #include follows the layout's arrows, and that each library's headers stay in its part."""

import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from project import CPP_SUFFIXES, ROOT, includes_of, project_files

COMPILER = {"core", "graph/compiler"}
FRAMEWORK = {"core", "graph", "distributed"}
LIBRARY = FRAMEWORK | {"nn", "optim", "io", "models", "weft.h"}

# What each layer may include, besides itself. A file belongs to the longest that its path starts with.
LAYERS: dict[str, set[str]] = {
    "core": set(),
    "graph/compiler": {"core"},
    "graph": COMPILER,
    "backends/cpu": COMPILER,
    "backends/cuda": COMPILER,
    "backends/reference": COMPILER,
    "backends": {"core", "backends/cpu", "backends/cuda", "backends/reference"},
    "distributed": {"core", "graph"},
    "nn": FRAMEWORK,
    "optim": FRAMEWORK,
    "io": FRAMEWORK,
    "models": FRAMEWORK | {"nn", "optim", "io"},
    "weft.h": FRAMEWORK | {"nn", "optim", "io"},
    "examples": LIBRARY,
    "benchmarks": LIBRARY | {"examples"},
}
UNRESTRICTED = ("tests", "fuzz")

# The folders in which each library's headers may appear.
VENDORS = {
    r"(oneapi|hwy|xbyak)/.+|lapacke\.h|[a-z]+intrin\.h": ["backends/cpu"],
    r"(cuda|cublas|cudnn|cusolver|nvrtc|nccl|library_types)\w*\.h|device_library\.inc": ["backends/cuda"],
    r"mpi\.h": ["distributed/mpi"],
    r"xxhash\.h": ["io", "backends/cuda"],
    r"zlib\.h": ["io", "benchmarks"],
    r"dlpack/.+": ["io"],
    r"nlohmann/.+": ["io", "models/pretrained", "examples"],
    r"curl/.+": ["io/hub"],
    r"(png|jpeglib|jerror)\.h": ["io/images"],
    r"(sndfile|soxr)\.h": ["io/audio"],
    r"pcre2\.h": ["io/tokenizers"],
    r"utf8proc\.h": ["io/tokenizers", "examples"],
    r"CLI/.+": ["examples"],
}
# The standard library, Boost, the system and the compiler.
ANYWHERE = re.compile(
    r"[a-z_]+|(boost|sys|sanitizer)/.+|(dlfcn|fcntl|malloc|pthread|pwd|sched|strings|unistd)\.h"
)


def lies_in(path: PurePosixPath, folders: Iterable[str]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def layer_of(path: PurePosixPath) -> str | None:
    return max((layer for layer in LAYERS if path.is_relative_to(layer)), key=len, default=None)


def project_header(file: PurePosixPath, name: str) -> PurePosixPath | None:
    """The file of this project that `name` stands for, if any."""
    if name.startswith("weft/"):
        candidates = [ROOT / name.removeprefix("weft/")]
    else:
        candidates = [ROOT / folder / name for folder in (file.parent, "examples", "tests")]
    found = (path.resolve() for path in candidates if path.is_file())
    return next((PurePosixPath(path.relative_to(ROOT)) for path in found if path.is_relative_to(ROOT)), None)


def objection(file: PurePosixPath, layer: str, name: str) -> str | None:
    for pattern, folders in VENDORS.items():
        if re.fullmatch(pattern, name):
            return None if lies_in(file, folders) else f"that library belongs in {' or '.join(folders)}"
    if header := project_header(file, name):
        target = layer_of(header) or header.parts[0]
        return None if target == layer or target in LAYERS[layer] else f"{layer} may not depend on {target}"
    return None if ANYWHERE.fullmatch(name) else "scripts/check_layers.py does not list that library"


def violations(file: PurePosixPath) -> Iterator[str]:
    if (layer := layer_of(file)) is None:
        yield f"{file}: scripts/check_layers.py does not list its folder"
        return
    for name in includes_of(ROOT / file):
        if reason := objection(file, layer, name):
            yield f"{file} includes {name}, but {reason}"


def main() -> None:
    files = [PurePosixPath(file.relative_to(ROOT)) for file in project_files() if file.suffix in CPP_SUFFIXES]
    if found := [line for file in files if not lies_in(file, UNRESTRICTED) for line in violations(file)]:
        sys.exit("\n".join(found))
    print(f"Every #include keeps to the {len(LAYERS)} layers")


if __name__ == "__main__":
    main()
