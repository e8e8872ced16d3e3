"""Turns rounds into medians, spreads and ratios."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

from catalogue import CEILINGS, COMPILE, MEMORY, PEERS, WEFT, WORKLOADS, Figure
from results import Round


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float
    count: int

    @staticmethod
    def of(values: Sequence[float]) -> "Spread":
        return Spread(median(values), min(values), max(values), len(values))


@dataclass(frozen=True)
class Row:
    title: str
    note: str
    values: dict[str, Spread]  # by program
    ratios: dict[str, Spread]  # a peer's figure over Weft's
    failed: set[str]  # in at least one round

    def best_peer(self) -> str | None:
        # By ratio, not by value: peers may have run in different rounds, at different speeds of the machine.
        return min(self.ratios, key=lambda peer: self.ratios[peer].median, default=None)


@dataclass(frozen=True)
class Table:
    title: str
    unit: str
    peers: list[str]
    rows: list[Row]


def make_row(rounds: Sequence[Round], figure: Figure) -> Row:
    values: dict[str, list[float]] = {}
    ratios: dict[str, list[float]] = {}
    for each in rounds:
        found = {
            name: record[figure.field] for name, record in each.records.items() if record.get(figure.field)
        }
        for program, value in found.items():
            values.setdefault(program, []).append(value * figure.to_unit)
            if program != WEFT and WEFT in found:
                ratios.setdefault(program, []).append(value / found[WEFT])
    return Row(
        rounds[0].title,
        figure.note,
        {program: Spread.of(numbers) for program, numbers in values.items()},
        {peer: Spread.of(numbers) for peer, numbers in ratios.items()},
        {program for each in rounds for program in each.failures},
    )


def by_title(rounds: Sequence[Round]) -> dict[str, list[Round]]:
    groups: dict[str, list[Round]] = {}
    for each in rounds:
        groups.setdefault(each.title, []).append(each)
    return groups


def make_tables(rounds: Sequence[Round]) -> list[Table]:
    order = list(WORKLOADS)
    compared = sorted((r for r in rounds if r.workload != CEILINGS), key=lambda r: order.index(r.workload))
    peers = [peer for peer in PEERS if any(peer in r.records or peer in r.failures for r in compared)]

    def rows(figures_of: Callable[[str], Sequence[Figure]]) -> list[Row]:
        groups = by_title(compared).values()
        made = [make_row(group, figure) for group in groups for figure in figures_of(group[0].workload)]
        return [row for row in made if row.values or row.failed]

    tables = [
        Table("Step", "ms", peers, rows(lambda workload: WORKLOADS[workload].steps)),
        Table("Compile", "ms", [peer for peer in peers if peer != "eager"], rows(lambda _: COMPILE)),
        Table("Peak memory", "MiB", peers, rows(lambda _: MEMORY)),
    ]
    return [table for table in tables if table.rows]
