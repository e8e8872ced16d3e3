"""Pack the sources and the cuda-reference preset's libraries, for a machine with no network."""

import argparse
import re
import subprocess
import sys
import tarfile
from pathlib import Path

from project import ENVIRONMENT, ROOT, project_files

# From the environment. The binaries need no more than glibc 2.17 and the C++ library of GCC 11.
LIBRARIES = {
    "CLI11": ["include/CLI", "share/cmake/CLI11"],
    "nlohmann_json": ["include/nlohmann", "share/cmake/nlohmann_json"],
    "dlpack": ["include/dlpack"],
    "xxhash": ["include/xxhash.h"],
    "gtest": ["include/gtest", "include/gmock", "lib/cmake/GTest", "lib/libgtest*.so*", "lib/libgmock*.so*"],
    "zlib": ["include/zlib.h", "include/zconf.h", "lib/libz.so*"],
    "libpng": ["include/libpng16", "include/png*.h", "lib/libpng*.so*"],
    "libjpeg-turbo": [f"include/j{name}.h" for name in ("config", "error", "morecfg", "peglib")]
    + ["lib/libjpeg.so*"],
}


def library_files() -> list[Path]:
    files = []
    for library, patterns in LIBRARIES.items():
        for pattern in patterns:
            matches = sorted(ENVIRONMENT.glob(pattern))
            if not matches:
                sys.exit(f"bundle: {ENVIRONMENT} has no {pattern}; install {library} there")
            files += matches
    return files


def boost_files(sources: list[Path]) -> list[Path]:
    """The parts of Boost that `sources` reach, each whole, as another compiler may take other branches."""
    include = re.compile(rb"^#include <boost/.*>", re.MULTILINE)
    code = (file.read_bytes() for file in sources if file.suffix in (".h", ".cpp"))
    program = b"\n".join(sorted({line for text in code for line in include.findall(text)}))
    command = ["g++", "-std=c++20", "-M", f"-I{ENVIRONMENT}/include", "-xc++", "-"]
    headers = subprocess.check_output(command, input=program).decode()
    parts = set(re.findall(r"/include/boost/([^/\s]+)", headers))
    return [ENVIRONMENT / "include" / "boost" / part for part in sorted(parts)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bundle", description=__doc__)
    default = ROOT / "build" / "weft-bundle.tar.gz"
    parser.add_argument(
        "file", nargs="?", type=Path, default=default, metavar="FILE", help=f"default: {default}"
    )
    bundle = parser.parse_args().file.resolve()

    sources = [file for file in project_files() if file != bundle]
    libraries = library_files() + boost_files(sources)
    try:
        bundle.parent.mkdir(parents=True, exist_ok=True)
        with tarfile.open(bundle, "w:gz", compresslevel=6) as archive:
            for file in sources:
                archive.add(file, "weft" / file.relative_to(ROOT))
            for file in libraries:
                archive.add(file, "weft/third_party" / file.relative_to(ENVIRONMENT))
    except OSError as error:
        sys.exit(f"bundle: cannot write '{bundle}': {error.strerror}")
    print(f"wrote {bundle} ({bundle.stat().st_size / 2**20:.1f} MiB). On the GPU machine:")
    print(f"  tar xf {bundle.name} && python3 weft/scripts/gpu/check.py LOGS")


if __name__ == "__main__":
    main()
