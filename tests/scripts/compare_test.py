"""Runs benchmarks/compare/compare.py with stand-ins for `bench` and for the peers' Python."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]
SVG = "{http://www.w3.org/2000/svg}"

# Each call does the next thing that plans.json lists for its program: it prints figures, or goes wrong.
PROGRAM = """
import json, os, signal, sys
from pathlib import Path

folder, words = Path(__file__).parent, sys.argv[1:]
name = words[2] if "--mode" in words else "jax" if words[0].endswith("bench_jax.py") else "weft"
record = {"workload": "any", "version": "9.9", "threads": 1, "params": 97, "peak_rss_mb": 100}
if "ceilings" in words:
    plan = {"gemm_gflops": 90 if name == "jax" else 80, "copy_gb_s": 30, "read_gb_s": len(name)}
else:
    with (folder / "calls").open("a") as calls:
        print(name, "tuned" if "GLIBC_TUNABLES" in os.environ else "plain", *words, file=calls)
    plans = json.loads((folder / "plans.json").read_text())
    plan = plans[name].pop(0)
    (folder / "plans.json").write_text(json.dumps(plans))
if plan == "crash":
    sys.exit("out of memory")
if plan == "interrupt":
    os.kill(os.getppid(), signal.SIGTERM)
if plan in ("hang", "interrupt"):
    signal.pause()
print("chatter")
if plan != "silent":
    print(json.dumps(record | (plan if isinstance(plan, dict) else {"step_ms_median": plan})))
"""


class Compare(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.program = self.folder / "program"
        self.program.write_text(f"#!{sys.executable} -S{PROGRAM}")
        self.program.chmod(0o755)

    def compare(self, arguments: str, status: int = 0, **plans: list[object]) -> str:
        """The report, or with status 2 the complaint. The peers are those with plans."""
        (self.folder / "plans.json").write_text(json.dumps(plans))
        peers = ",".join(name for name in plans if name != "weft") or "jax"
        paths = f"--bench {self.program} --python {self.program} --cache cache --out out"
        flags = f"{paths} --threads 1 --rounds {len(plans.get('weft', [0]))} --peers {peers} {arguments}"
        finished = subprocess.run(
            [sys.executable, ROOT / "benchmarks/compare/compare.py", *flags.split()],
            cwd=self.folder,
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(finished.returncode, status, finished.stderr)
        self.assertNotIn("Traceback", finished.stderr)
        return finished.stderr if status == 2 else finished.stdout

    def read(self, name: str) -> str:
        return (self.folder / name).read_text()

    def test_a_ratio_is_the_median_of_the_ratios_within_rounds(self) -> None:
        report = self.compare("gpt", weft=[1, 2, 10], eager=[5, 4, 30], jax=[4, 8, 2000])
        # Eager's ratios are 5, 2 and 3, though its median is 2.5 times Weft's. JAX's are 4, 4 and 200.
        self.assertIn(
            "| `gpt --threads 1` | 2.00 (1.00 to 10.0) | 5.00 (4.00 to 30.0), 3.00x "
            "| 8.00 (4.00 to 2,000), 4.00x | 3.00x (2.00 to 5.00), PyTorch eager | 3 |",
            report,
        )
        self.assertEqual(report, self.read("out/report.md"))
        self.assertRegex(report, "90.0 GFLOP/s .* 30.0 GB/s copying, 5.00 GB/s reading")
        self.assertRegex(report, "Weft 9.9 at .*; PyTorch 9.9; JAX 9.9")

    def test_programs_take_turns_and_get_the_same_sizes(self) -> None:
        self.compare("gpt --width 200 --tokens 77", weft=[1, 1], eager=[1, 1], jax=[1, 1])
        calls = self.read("calls").splitlines()
        self.assertEqual(
            [" ".join(call.split()[:2]) for call in calls],
            ["weft plain", "eager tuned", "jax tuned", "weft plain", "jax tuned", "eager tuned"],
        )
        for call in calls:
            self.assertIn("gpt --width 200 --tokens 77 --threads 1", call)

    def test_each_figure_has_its_row_and_unit(self) -> None:
        weft = {"plain_step_ms": 2, "refresh_step_ms": 10, "compile_s": 0.004, "peak_rss_mb": 50}
        jax = {"plain_step_ms": 3, "refresh_step_ms": 9, "compile_s": 2, "peak_rss_mb": 200}
        report = self.compare("bert_soap", weft=[weft], jax=[jax])
        self.assertIn("plain | 2.00 | 3.00, 1.50x |", report)
        self.assertIn("refresh | 10.0 | 9.00, 0.900x |", report)
        self.assertRegex(report, r"Compile, ms .*\n.*\n.*\| 4.00 \| 2,000, 500x \|")
        self.assertRegex(report, r"Peak memory, MiB .*\n.*\n.*\| 50.0 \| 200, 4.00x \|")

    def test_a_failing_peer_is_reported_and_the_rest_go_on(self) -> None:
        wrong: list[object] = ["crash", "silent", {"params": 98}, {"loss_last": float("nan")}]
        report = self.compare("mlp", 1, weft=[1] * 4, compile=wrong, jax=[2, 2, "crash", 2])
        self.assertIn("| failed | 2.00 (2.00 to 2.00), 2.00x, some rounds failed |", report)
        for reason in [
            "status 1: out of memory",
            "printed no JSON",
            "has params 98, but Weft has 97",
            "ended",
        ]:
            self.assertIn(f"torch.compile failed on `mlp --threads 1`: {reason}", report)
        self.assertIn("torch.compile failed", self.read("out/chart.svg"))

    def test_a_peer_that_hangs_is_given_up(self) -> None:
        self.compare("mlp", weft=[1], jax=[2])
        report = self.compare("mlp --append --timeout 2", 1, weft=[1], jax=["hang"])
        self.assertIn("JAX failed on `mlp --threads 1`: no result within the --timeout of 2 s", report)

    def test_an_interrupted_comparison_keeps_its_rounds_and_can_be_added_to(self) -> None:
        self.assertIn("3.00x, JAX | 1 |", self.compare("mlp", 130, weft=[1, 1], jax=[3, "interrupt"]))
        saved = self.read("out/results.json")
        self.assertIn("give --append", self.compare("mlp", 2))
        self.assertEqual(self.read("out/results.json"), saved)
        self.assertIn("4.00x (3.00 to 5.00), JAX | 2 |", self.compare("mlp --append", weft=[2], jax=[10]))

    def test_the_chart_puts_a_ratio_at_its_tick(self) -> None:
        self.compare("mlp", weft=[2], jax=[20])
        chart = ElementTree.fromstring(self.read("out/chart.svg"))
        tick = next(text.get("x") for text in chart.iter(f"{SVG}text") if text.text == "10x")
        self.assertIn(tick, [dot.get("cx") for dot in chart.iter(f"{SVG}circle")])

    def test_bad_flags_are_refused_before_anything_runs(self) -> None:
        for arguments, complaint in [
            ("chain", "the workloads with peers are mlp"),
            ("mlp --width 8", "mlp has no use for it"),
            ("--rounds 0", "1 or more"),
            ("--peers keras", "some of eager,compile,jax"),
            ("--threads 99999", "lower --threads"),
            ("--python missing", "not the path of a program"),
        ]:
            self.assertIn(complaint, self.compare(arguments, 2))
        self.assertFalse((self.folder / "out").exists())


if __name__ == "__main__":
    unittest.main()
