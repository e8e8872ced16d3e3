"""The raw figures, and their JSON file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

Record = dict[str, Any]


@dataclass
class Round:
    """One workload, run by each program in turn. Only figures of the same round are divided."""

    workload: str
    flags: list[str]  # those that are not the default
    revision: str  # of Weft
    records: dict[str, Record] = field(default_factory=dict)  # by program
    failures: dict[str, str] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return " ".join([self.workload, *self.flags])


@dataclass
class Results:
    machine: str
    rounds: list[Round] = field(default_factory=list)

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1) + "\n"

    @staticmethod
    def load(file: Path) -> "Results":
        try:
            saved = json.loads(file.read_text(encoding="utf-8"))
            return Results(saved["machine"], [Round(**each) for each in saved["rounds"]])
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{file} does not hold results of a comparison ({error!r})") from error
