"""What a result was made from: its options and inputs, and the study that they gave."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from ribolex._version import __version__
from ribolex.core.loci import Region
from ribolex.core.metrics import auroc
from ribolex.core.sequences import Ledger, Reading
from ribolex.core.study import Detail, Study
from ribolex.genome.clip_library import Crosslinking
from ribolex.genome.peak_selection import Selection
from ribolex.genome.peak_windows import PeakWindows
from ribolex.inference.crosslink_signal import CrosslinkSignal
from ribolex.io.fasta import format_fasta
from ribolex.results.outputs import SUMMARY_FORMAT, InputOutputs
from ribolex.study.controls.conditions import Overlap
from ribolex.study.controls.crosslinks import CrosslinkControls
from ribolex.study.controls.genomic import ControlOrigins
from ribolex.study.controls.given import GcPool, GivenControls
from ribolex.study.controls.twins import Twins


class Account(NamedTuple):
    """One input's ledger, and how many of its records were used."""

    ledger: Ledger
    used: int

    @property
    def counts(self) -> dict[str, int]:
        fates = {
            "used": self.used,
            "merged": self.ledger.merged,
            "skipped": len(self.ledger.skipped),
        }
        return {"read": sum(fates.values()), **fates}


class Input(NamedTuple):
    role: str
    path: str
    sha256: str


@dataclass(frozen=True)
class Provenance:
    """All that decides a result: where these are equal, so are the files."""

    command: str
    subject: str
    """The role of the input that follows the command's name."""
    options: dict[str, Any]
    given: Collection[str]
    inputs: Sequence[Input]
    in_memory: Sequence[str]
    """The roles of the inputs that were no files."""

    @property
    def summary(self) -> dict[str, Any]:
        return {
            "format": SUMMARY_FORMAT,
            "version": __version__,
            "command": self.command,
            "seed": self.options["seed"],
            "options": self.options,
            "inputs": [each._asdict() for each in self.inputs],
        }


class InputTables:
    """What became of each input, in counts where every record read appears once."""

    def __init__(self, accounts: Mapping[str, Account]) -> None:
        self.accounts = accounts

    @property
    def summary(self) -> dict[str, Any]:
        """The keys of `summary.json`, apart from the answer and the provenance."""
        tables = {"tables_read": list(map(_reading_summary, self.readings))}
        records = {side: account.counts for side, account in self.accounts.items()}
        return {"records": records, **(tables if self.readings else {})}

    @cached_property
    def readings(self) -> list[Reading]:
        """How the columns were read, for each input that is a table."""
        ledgers = (ledger for ledger, _ in self.accounts.values())
        return list(dict.fromkeys(each for ledger in ledgers for each in ledger.readings))

    @property
    def skipped(self) -> pl.DataFrame:
        rows = [
            (side, skip.name, int(skip.line) or None, skip.reason)
            for side, (ledger, _) in self.accounts.items()
            for skip in sorted(ledger.skipped, key=lambda skip: skip.line)
        ]
        return InputOutputs.skipped.of(rows)


class StudyTables(InputTables):
    """A study's sequences, and how its peaks and controls were chosen."""

    def __init__(self, study: Study, against: CrosslinkSignal | None = None) -> None:
        positives = Account(study.positive_ledger, int(study.bound.sum()))
        controls = Account(study.control_ledger, int(study.unbound.sum()))
        super().__init__({"positive": positives, "control": controls})
        self.study, self.against = study, against or CrosslinkSignal()

    @property
    def summary(self) -> dict[str, Any]:
        summary = self.input_summary
        for detail in self.study.details:
            summary |= self._detail_summary(detail)
        return summary

    @property
    def input_summary(self) -> dict[str, Any]:
        """The part of `summary` that holds even where there are no sequences."""
        summary = super().summary | {"control": asdict(self.study.control)}
        if crosslinking := self.study.detail(Crosslinking):
            summary["crosslinks"] = _crosslink_summary(crosslinking, self.against)
        return summary

    @property
    def positive_fasta(self) -> str:
        return format_fasta(self.study.positives)

    @property
    def control_fasta(self) -> str:
        return format_fasta(self.study.controls)

    @property
    def libraries(self) -> pl.DataFrame | None:
        crosslinking = self.study.detail(Crosslinking)
        return crosslinking.libraries if crosslinking else None

    @property
    def crosslink_sites(self) -> pl.DataFrame | None:
        crosslinking = self.study.detail(Crosslinking)
        return crosslinking.picked.table if crosslinking and crosslinking.picked else None

    @cached_property
    def region_counts(self) -> dict[Region, tuple[int, float]]:
        """The peaks in each region type, and those that its length would give."""
        windows = self.study.detail(PeakWindows)
        if windows is None or windows.selection.reference.annotation is None:
            return {}
        counts, expected = windows.region_counts()
        shown = (region for region in Region if counts[region] or expected[region] >= 0.5)
        return {region: (int(counts[region]), float(expected[region])) for region in shown}

    @cached_property
    def gc_auroc(self) -> float:
        """How well GC content alone tells the positives from the controls."""
        return auroc(self.study.labels, self.study.sequences.gc_content())

    def _detail_summary(self, detail: Detail) -> dict[str, Any]:
        match detail:
            case PeakWindows():
                return self._peak_summary(detail.selection)
            case ControlOrigins():
                matched_on = [*(each.value for each in detail.landmarks), *["gc"] * detail.by_gc]
                return {"control_origins": detail.counts, "controls_matched_on": matched_on}
            case CrosslinkControls():
                return {"control_details": asdict(detail)}
            case GivenControls(shared, _, (positives, controls)):
                cropped = {"cropped_positives": positives, "cropped_controls": controls}
                return {"control_details": {"shared": shared, **cropped}}
            case Twins():
                return {"control_details": {"identity": detail.identity}}
            case GcPool():
                return {"control_details": {"gc_auroc": self.gc_auroc}}
            case Overlap():
                counts = {
                    key: {"shared": len(detail.shared), "own": used, "used": used}
                    for key, (_, used) in self.accounts.items()
                }
                return {"conditions": counts}
        return {}

    def _peak_summary(self, selection: Selection) -> dict[str, Any]:
        peaks: dict[str, Any] = {
            "anchor": selection.anchor,
            "merge_distance": selection.merge_distance,
            "with_summit": int((selection.peaks.summits[selection.rows] >= 0).sum()),
            "spliced_windows": int((selection.windows.chains.counts > 1).sum()),
        }
        if (annotation := selection.reference.annotation) is None:
            return {"peaks": peaks}
        peaks["regions"] = {
            region.key: {"peaks": count, "expected": round(expected, 1)}
            for region, (count, expected) in self.region_counts.items()
        }
        return {"peaks": peaks, "annotation": annotation.summary}


def _crosslink_summary(crosslinking: Crosslinking, against: CrosslinkSignal) -> dict[str, Any]:
    picked, libraries = (
        crosslinking.picked,
        {"clip": crosslinking.clip, "input": crosslinking.input},
    )
    summary: dict[str, Any] = {
        **{
            name: each and {"positions": each.positions, "cdnas": each.cdnas}
            for name, each in libraries.items()
        },
        "sites": len(picked.table) if picked else None,
        "fdr": picked.fdr if picked else None,
        "motif_offsets": {r.motif.name: int(r.offsets[r.commonest]) for r in against.registers},
    }
    if agreement := against.agreement:
        summary["spearman"] = round(agreement.spearman, 4)
        summary["spearman_interval"] = [round(bound, 4) for bound in agreement.interval]
    return summary


def _reading_summary(reading: Reading) -> dict[str, object]:
    strength = reading.strength
    return {
        "path": reading.source,
        "format": reading.format,
        "columns": {column.role: column.heading or column.number for column in reading.columns},
        "base": reading.base,
        "base_assumed": reading.base_assumed,
        "strength": strength and strength.role,
        "stronger": strength and ("lower" if reading.lower_is_stronger else "higher"),
    }
