"""Runs scripts/gpu/check.py with stand-ins for all that needs a GPU. UNRULY_TESTS names that program."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# Both sides' benchmarks. PyTorch's takes twice as long.
BENCHMARK = """
import json, sys
if "unet" in sys.argv:
    sys.exit("out of memory")
if "--wait" in sys.argv:
    print("waiting for the end of standard input", flush=True)
    sys.stdin.read()
step = 8 if "--mode" in sys.argv else 4
print(json.dumps({"workload": " ".join(sys.argv[1:]), "step_ms_median": step, "first_step_s": 1}))
"""


class GpuCheck(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        shutil.copytree(ROOT / "scripts/gpu", self.folder / "scripts/gpu")
        self.write("benchmarks/peers/bench_torch.py", BENCHMARK)
        self.write("build/cuda-reference/benchmarks/bench", f"#!{sys.executable}{BENCHMARK}")
        self.conformance = "build/cuda-reference/tests/backends/cuda/cuda_conformance"
        self.write(self.conformance, f'#!/bin/sh\nexec "{os.environ["UNRULY_TESTS"]}" "$@"')

    def write(self, name: str, text: str) -> None:
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(0o755)

    def check(self, arguments: str, status: int) -> str:
        """The summary. With one core, all the tests fall into one batch."""
        finished = subprocess.run(
            [sys.executable, "scripts/gpu/check.py", "logs", *arguments.split()],
            cwd=self.folder,
            env=os.environ | {"PATH": f"{self.folder}/bin:{os.environ['PATH']}"},
            preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]),
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual((finished.returncode, finished.stderr), (status, ""), finished.stdout)
        return self.log("summary.txt")

    def log(self, name: str) -> str:
        return (self.folder / "logs" / name).read_text()

    def test_a_failure_or_a_crash_loses_one_test(self) -> None:
        summary = self.check("--stages conformance --tests Unruly.*", status=1)

        self.assertIn("3 of 6 passed", summary)
        self.assertIn("1 failed: Unruly.SpoilsTheProcess\n", summary)
        self.assertIn("1 was killed by signal 9: Unruly.Crashes\n", summary)
        self.assertIn("1 skipped: Unruly.Skips\n", summary)
        self.assertIn("an illegal address", self.log("conformance.log"))

    def test_a_failed_build_and_a_hang_stop_no_later_stage(self) -> None:
        self.write("bin/cmake", "#!/bin/sh\necho error: no compiler; exit 1")

        summary = self.check(
            "--stages build conformance weft --tests Slow.* --test-seconds 1 --workloads gpt", status=1
        )

        self.assertIn("error: no compiler", summary)
        self.assertIn("FAILED conformance", summary)
        self.assertIn("ran out of time", self.log("conformance.log"))
        self.assertRegex(summary, r"gpt f32 weft +4\.00")

    def test_no_gpu_and_no_matching_test_are_failures(self) -> None:
        self.assertIn("no test", self.check("--stages conformance --tests Misspelt.*", status=1))
        self.write(self.conformance, '#!/bin/sh\n[ $1 = --gtest_list_tests ] || exit 77\necho "A.\n  B"')
        self.assertIn("as there is no GPU: A.B", self.check("--stages conformance", status=1))

    def test_the_sanitizer_can_fail_tests_that_pass(self) -> None:
        self.write(
            "bin/compute-sanitizer", '#!/bin/sh\ntool=$2; shift 6; "$@"; [ $tool = racecheck ] || exit 9'
        )

        summary = self.check("--stages sanitizer --tests Unruly.Passes", status=1)

        self.assertIn("FAILED memcheck: 0 of 1 passed", summary)
        self.assertIn("] racecheck: 1 of 1 passed", summary)

    def test_both_sides_get_the_same_work(self) -> None:
        summary = self.check("--stages weft compile eager --workloads unet gpt --precisions tf32", status=1)

        self.assertIn("unet tf32 compile exited with 1: out of memory", summary)
        self.assertRegex(summary, r"gpt tf32 compile +8\.00 +2\.00 +\*1\.00")
        weft, compiled, eager = (
            json.loads(line)["workload"] for line in self.log("results.jsonl").splitlines()
        )
        self.assertIn("--precision tf32", weft)
        self.assertEqual([compiled, eager], [f"--mode compile {weft} --wait", f"--mode eager {weft} --wait"])

    def test_a_serial_run_compiles_nothing_ahead(self) -> None:
        self.assertNotIn("*", self.check("--stages compile --workloads bert --serial", status=0))


if __name__ == "__main__":
    unittest.main()
