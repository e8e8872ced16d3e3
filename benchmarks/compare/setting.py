"""Where a comparison runs: the machine, Weft's revision, and the peers' environment."""

import fcntl
import hashlib
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

PEERS_FOLDER = Path(__file__).resolve().parents[1] / "peers"


def describe_machine() -> str:
    cpu = Path("/proc/cpuinfo").read_text()

    def entry(name: str) -> str:
        match = re.search(rf"^{name}\s*: (.*)$", cpu, re.MULTILINE)
        return match[1] if match else "unknown"

    features = [
        name for name in ("avx2", "avx512f", "avx512_bf16", "amx_bf16") if name in entry("flags").split()
    ]
    details = ", ".join([f"family {entry('cpu family')}", f"model {entry('model')}", *features])
    gibibytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    system = f"{platform.system()} {platform.release()}"
    return f"{entry('model name')} ({details}), {os.cpu_count()} CPUs, {gibibytes:.0f} GiB, {system}"


def describe_revision() -> str:
    try:
        command = ["git", "describe", "--always", "--dirty"]
        return subprocess.check_output(
            command, cwd=PEERS_FOLDER, text=True, stderr=subprocess.DEVNULL
        ).strip()
    except (OSError, subprocess.CalledProcessError):
        return "an unknown revision"


def install_peers(cache: Path) -> Path:
    """The Python of an environment that has them, which is made on first use."""
    requirements = PEERS_FOLDER / "requirements.txt"
    # The environment links to this interpreter, so another one needs another environment.
    digest = hashlib.sha256(f"{sys.prefix}\n{requirements.read_text()}".encode()).hexdigest()
    prefix = cache / f"peers-{digest[:16]}"
    python, marker = prefix / "bin/python", prefix / ".complete"
    cache.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not marker.exists():
            print(f"Installing the peers in {prefix} (once; up to 6 GB)", file=sys.stderr)
            create = [sys.executable, "-m", "venv", "--clear", str(prefix)]
            fill = [str(python), "-m", "pip", "install", "--only-binary", ":all:", "-r", str(requirements)]
            for command in (create, fill):
                if subprocess.run(command, stdout=sys.stderr, check=False).returncode != 0:
                    raise OSError("could not install the peers; run again to retry, or give --python")
            marker.touch()
    return python
