"""Runs scripts/check_layers.py on small projects, most of which break one rule."""

import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
HEADERS = ["core/tensor.h", "graph/compiler/fuse.h", "graph/module/tree.h", "backends/cpu/isa.h", "io/file.h"]


def check(file: str, include: str) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        shutil.copytree(SCRIPTS, root / "scripts")
        for name, text in {**dict.fromkeys(HEADERS, ""), file: f"#include {include}\n"}.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        subprocess.run(["git", "init", "--quiet", root], check=True)
        command = [sys.executable, str(root / "scripts" / "check_layers.py")]
        return subprocess.run(command, capture_output=True, text=True, check=False)


class Layers(unittest.TestCase):
    def test_includes_that_follow_the_arrows_pass(self) -> None:
        for file, include in [
            ("nn/a.cpp", "<weft/graph/module/tree.h>"),
            ("backends/cpu/a.cpp", "<weft/graph/compiler/fuse.h>"),
            ("backends/cpu/a.cpp", "<oneapi/tbb/task_arena.h>"),
            ("core/a.cpp", "<vector>"),
            ("tests/a.cpp", "<weft/backends/cpu/isa.h>"),
        ]:
            with self.subTest(file=file, include=include):
                result = check(file, include)
                self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_each_kind_of_violation_fails_with_its_file_and_reason(self) -> None:
        for file, include, reason in [
            ("core/a.h", "<weft/graph/module/tree.h>", "core may not depend on graph"),
            ("graph/compiler/a.cpp", "<weft/graph/module/tree.h>", "graph/compiler may not depend on graph"),
            ("backends/cuda/a.cpp", "<weft/backends/cpu/isa.h>", "may not depend on backends/cpu"),
            ("nn/a.cpp", "<weft/io/file.h>", "nn may not depend on io"),
            ("nn/a.cpp", '"../backends/cpu/isa.h"', "nn may not depend on backends/cpu"),
            ("optim/a.cpp", "<oneapi/tbb/task_arena.h>", "belongs in backends/cpu"),
            ("io/a.cpp", "<curl/curl.h>", "belongs in io/hub"),
            ("io/a.cpp", "<yaml.h>", "does not list that library"),
            ("extras/a.cpp", "<vector>", "does not list its folder"),
        ]:
            with self.subTest(file=file, include=include):
                result = check(file, include)
                self.assertEqual(result.returncode, 1)
                self.assertRegex(result.stderr, f"^{file}.*{reason}\n$")


if __name__ == "__main__":
    unittest.main()
