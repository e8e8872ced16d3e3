"""Writes the results as Markdown."""

import math
from collections.abc import Iterable, Sequence

from catalogue import CEILINGS, TITLES, WEFT
from results import Results, Round
from summary import Row, Spread, Table, by_title, make_tables

CEILING_FIELDS = {
    "gemm_gflops": "GFLOP/s in an f32 matrix product",
    "copy_gb_s": "GB/s copying",
    "read_gb_s": "GB/s reading",
}
LEGEND = (
    "A cell has the median of the rounds, their range, and the peer's figure over Weft's, "
    "so Weft is ahead above 1.\nA ratio is the median of the ratios within each round."
)


def number(value: float) -> str:
    """To three digits, or to all those before the point."""
    return f"{value:,.{max(0, 2 - math.floor(math.log10(float(f'{value:.3g}'))))}f}"


def with_range(spread: Spread, suffix: str = "") -> str:
    extent = f" ({number(spread.low)} to {number(spread.high)})" if spread.count > 1 else ""
    return number(spread.median) + suffix + extent


def cell(row: Row, program: str) -> str:
    parts = [with_range(row.values[program])] if program in row.values else []
    if program in row.ratios:
        parts.append(f"{number(row.ratios[program].median)}x")
    if program in row.failed:
        parts.append("some rounds failed" if parts else "failed")
    return ", ".join(parts) or "not run"


def table_line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def table_text(table: Table) -> str:
    programs = [WEFT, *table.peers]
    heads = [f"{table.title}, {table.unit}", *(TITLES[p] for p in programs), "Best peer over Weft", "Rounds"]
    lines = [table_line(heads), "|-" * len(heads) + "|"]
    for row in table.rows:
        title = f"`{row.title}`, {row.note}" if row.note else f"`{row.title}`"
        best = ["", ""]
        if peer := row.best_peer():
            best = [f"{with_range(row.ratios[peer], 'x')}, {TITLES[peer]}", str(row.ratios[peer].count)]
        lines.append(table_line([title, *(cell(row, program) for program in programs), *best]))
    return "\n".join(lines)


def versions(rounds: Sequence[Round]) -> str:
    found = set()
    for each in rounds:
        for program, record in each.records.items():
            name = {WEFT: "Weft", "jax": "JAX"}.get(program, "PyTorch")
            found.add(f"{name} {record['version']}" + (f" at {each.revision}" if program == WEFT else ""))
    return "; ".join(sorted(found, reverse=True))


def ceiling_lines(rounds: Sequence[Round]) -> list[str]:
    lines = []
    for group in by_title([each for each in rounds if each.workload == CEILINGS and each.records]).values():
        records = [record for each in group for record in each.records.values()]
        rates = [f"{number(max(r[field] for r in records))} {what}" for field, what in CEILING_FIELDS.items()]
        lines.append(f"- Ceilings with `--threads {records[0]['threads']}`: {', '.join(rates)}")
    return lines


def failure_lines(rounds: Sequence[Round]) -> list[str]:
    return [
        f"- {TITLES[program]} failed on `{each.title}`: {reason}"
        for each in rounds
        for program, reason in each.failures.items()
    ]


def markdown(results: Results) -> str:
    rounds = results.rounds
    setting = [f"- Machine: {results.machine}", f"- Versions: {versions(rounds)}", *ceiling_lines(rounds)]
    parts = [
        "\n".join(setting),
        LEGEND,
        *map(table_text, make_tables(rounds)),
        "\n".join(failure_lines(rounds)),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
