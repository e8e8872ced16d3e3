"""Make the environment that an environment.yml describes, where no conda program is installed."""

import argparse
import asyncio
import sys
from pathlib import Path

import rattler


def read_lists(path: Path) -> dict[str, list[str]]:
    """Read the top-level lists of a YAML file, which is all the YAML that environment.yml uses."""
    lists: dict[str, list[str]] = {}
    items: list[str] = []
    for line in path.read_text(encoding="utf-8").splitlines():
        text = line.partition("#")[0].strip()
        if text.startswith("- "):
            items.append(text.removeprefix("- "))
        elif text.endswith(":"):
            items = lists.setdefault(text.removesuffix(":"), [])
    return lists


async def install(description: Path, prefix: Path) -> None:
    lists = read_lists(description)
    records = await rattler.solve(
        [channel for channel in lists["channels"] if channel != "nodefaults"],
        [rattler.MatchSpec(spec, strict=False) for spec in lists["dependencies"]],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, execute_link_scripts=True, show_progress=sys.stderr.isatty())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("description", type=Path, help="the environment.yml to read")
    parser.add_argument("prefix", type=Path, help="the folder to install into")
    arguments = parser.parse_args()
    asyncio.run(install(arguments.description, arguments.prefix))


if __name__ == "__main__":
    main()
