"""Make an environment of conda-forge packages, where no conda program is installed."""

import argparse
import asyncio
import sys
from pathlib import Path

import rattler


async def install(prefix: Path, packages: list[str]) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        [rattler.MatchSpec(package, strict=False) for package in packages],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, execute_link_scripts=True, show_progress=sys.stderr.isatty())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="the folder to install into")
    parser.add_argument("packages", nargs="+", help="such as cmake=4.4.4")
    arguments = parser.parse_args()
    asyncio.run(install(arguments.prefix, arguments.packages))


if __name__ == "__main__":
    main()
