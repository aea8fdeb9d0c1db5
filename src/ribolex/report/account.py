"""What became of the input."""

import polars as pl

from ribolex.core.sections import Findings, Section, Table
from ribolex.core.study import Study
from ribolex.io.tsv import format_tsv

_SKIPPED = {"set": pl.String, "name": pl.String, "line": pl.Int64, "reason": pl.String}


def account_findings(study: Study) -> Findings:
    """`skipped.tsv`, and the counts in which every record read appears once."""
    sides = {
        "positive": (study.positive_ledger, int(study.bound.sum())),
        "control": (study.control_ledger, int(study.unbound.sum())),
    }
    records = {
        side: {
            "read": used + ledger.merged + len(ledger.skipped),
            "used": used,
            "merged": ledger.merged,
            "skipped": len(ledger.skipped),
        }
        for side, (ledger, used) in sides.items()
    }
    skipped = [
        (side, skip.name, int(skip.line) or None, skip.reason)
        for side, (ledger, _) in sides.items()
        for skip in sorted(ledger.skipped, key=lambda skip: skip.line)
    ]
    counts: list[tuple[str | int, ...]] = [
        (f"{side.capitalize()}s", *each.values()) for side, each in records.items()
    ]
    items: list[str | Table] = [
        f"The positives are compared with {study.control.description}.",
        Table(("", "Read", "Used", "Merged", "Skipped"), counts),
    ]
    if reasons := [(s, *each) for s, (ledger, _) in sides.items() for each in ledger.reasons()]:
        items.append(Table(("Set", "Why skipped", "Records"), reasons, "skipped.tsv lists each."))
    control = study.control
    return Findings(
        [Section("What became of the input", items)],
        {
            "records": records,
            "control": {
                "method": control.method,
                "description": control.description,
                "made_up": control.made_up,
            },
        },
        {"skipped.tsv": format_tsv(pl.DataFrame(skipped, _SKIPPED, orient="row"))},
    )
