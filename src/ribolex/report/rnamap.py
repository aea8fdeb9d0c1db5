"""What a result says of an RNA map."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ribolex.core.statistics import ALPHA
from ribolex.inference.map_signals import Signal, SignalKind
from ribolex.inference.rnamap import CHANGED, WINDOW, EventClass, Mark, Zone
from ribolex.io.splicing import INTO_EXON, INTO_INTRON, EventKind
from ribolex.plot.figure import Figure
from ribolex.plot.profiles import map_figure
from ribolex.report.inputs import capitalized, input_section
from ribolex.report.page import Answer, Item, Page, Section, Table
from ribolex.results.rnamap import MapTables


class _EventWords(NamedTuple):
    noun: str
    outcomes: tuple[str, str]
    """What happens to events that go up, and to those that go down."""
    sites: dict[str, str]


_FEW = 100
_FIVE, _THREE = "5′ splice site", "3′ splice site"
_FORMS = ("take their long form more", "take their short form more")
_EVENT_WORDS = {
    EventKind.SKIPPED_EXON: _EventWords(
        "exons",
        ("are included more", "are skipped more"),
        {
            "upstream_5ss": f"upstream {_FIVE}",
            "3ss": _THREE,
            "5ss": _FIVE,
            "downstream_3ss": f"downstream {_THREE}",
        },
    ),
    EventKind.ALTERNATIVE_5SS: _EventWords(
        "exons",
        _FORMS,
        {
            "upstream_5ss": f"short form's {_FIVE}",
            "5ss": f"long form's {_FIVE}",
            "downstream_3ss": f"downstream {_THREE}",
        },
    ),
    EventKind.ALTERNATIVE_3SS: _EventWords(
        "exons",
        _FORMS,
        {
            "upstream_5ss": f"upstream {_FIVE}",
            "3ss": f"long form's {_THREE}",
            "downstream_3ss": f"short form's {_THREE}",
        },
    ),
    EventKind.RETAINED_INTRON: _EventWords(
        "introns", ("are retained more", "are spliced out more"), {"5ss": _FIVE, "3ss": _THREE}
    ),
}
_AROUND_SKIPPED_EXON = {
    "upstream_5ss_exon": "in the preceding exon",
    "upstream_5ss_intron": "at the start of the upstream intron",
    "3ss_intron": "upstream of the exon",
    "3ss_exon": "at the start of the exon",
    "5ss_exon": "at the end of the exon",
    "5ss_intron": "downstream of the exon",
    "downstream_3ss_intron": "at the end of the downstream intron",
    "downstream_3ss_exon": "in the following exon",
}
_MOST_LISTED = 2000


def _signal_words(signal: Signal, noun: str) -> tuple[str, str]:
    """What is mapped, and what a class's mean of its events' highest values then is."""
    match signal.kind:
        case SignalKind.PEAKS:
            return "binding", f"share of {noun} with a peak"
        case SignalKind.CROSSLINKS:
            return "crosslinking", "mean of the highest log2(1 + cDNAs)"
        case SignalKind.MODEL:
            return "predicted binding", "mean of the highest score"
        case SignalKind.MOTIFS if len(signal.motifs) == 1:
            return signal.motifs[0].consensus, f"share of {noun} with {signal.motifs[0].consensus}"
        case SignalKind.MOTIFS:
            return (
                f"sequence that fits the {len(signal.motifs)} motifs",
                f"share of {noun} with a motif",
            )


def map_page(title: str, tables: MapTables) -> Page:
    report = _MapReport(tables)
    return Page(title, report.answer(), [*report.sections(), input_section(tables)])


class _MapReport:
    """The answer and the sections of one map, which share their words."""

    def __init__(self, tables: MapTables) -> None:
        self._tables, self._settings, self._samples = tables, tables.settings, tables.samples
        self._map = rna_map = tables.rna_map
        self._classed, self._events = rna_map.classed, rna_map.classed.events
        self._words, self._marks = _EVENT_WORDS[self._events.kind], rna_map.marks
        self._subject, self._measure = _signal_words(rna_map.signal, self._words.noun)
        self._zone_means = self._classed.means(rna_map.highest)
        changed = (f"{each} in {self._samples[0]}" for each in self._words.outcomes)
        self._fates = (*changed, "are unchanged")

    def answer(self) -> Answer:
        facts = [
            (f"{self._classed.count(kind):,}", f"{self._words.noun} {self._fates[kind]}")
            for kind in EventClass
        ]
        return Answer(self._sentence(), self._caveats(), [], facts, self._notes())

    def sections(self) -> list[Section]:
        return [
            Section("The map", [self._figure(), *self._mark_items()]),
            Section("By exon and intron", [self._zone_table()]),
            *self._target_sections(),
            Section("The classes", self._class_items()),
        ]

    def _sentence(self) -> str:
        noun = self._words.noun
        if not self._marks:
            return (
                f"Around {noun} that change, no place has clearly more or less {self._subject} "
                f"than around unchanged {noun}."
            )
        first, *others = self._marks
        sentences = [
            f"{capitalized(noun)} that {self._fates[first.kind]} than in {self._samples[1]} have "
            f"{self._difference(first)}."
        ]
        sentences += [
            f"Those that {self._words.outcomes[mark.kind]} have {self._difference(mark)}."
            for mark in others
            if mark.kind != first.kind and mark.z > 0
        ]
        return " ".join(sentences[:2])

    def _difference(self, mark: Mark) -> str:
        return f"{'more' if mark.z > 0 else 'less'} {self._subject} {self._place(mark.zone)}"

    def _place(self, zone: Zone) -> str:
        if self._events.kind == EventKind.SKIPPED_EXON:
            return _AROUND_SKIPPED_EXON[zone.key]
        side = "downstream" if zone.downstream else "upstream"
        return f"{side} of the {self._words.sites[zone.site.name]}"

    def _caveats(self) -> list[str]:
        caveats = []
        if self._marks and not self._classed.is_balanced:
            caveats.append(
                "The unchanged events could not be matched closely on inclusion and reads, which "
                "may explain part of the difference."
            )
        if not self._marks and (fewest := min(map(self._classed.count, CHANGED))) < _FEW:
            caveats.append(f"In a class of {fewest} events, only a strong effect could show.")
        if not self._settings.samples:
            caveats.append(
                "Check which sample is which, such as knockdown and control. The option --samples "
                "names them."
            )
        return caveats

    def _notes(self) -> list[str]:
        noun, notes = self._words.noun, []
        for mark in self._marks[:1]:
            own, _, unchanged = self._zone_row(mark.zone, mark.kind)
            reach = len(mark.zone.site.offsets[mark.zone.columns])
            notes.append(
                f"In the {reach} nt {self._place(mark.zone)}, the {self._measure} is {own} for "
                f"those that {self._words.outcomes[mark.kind]}, against {unchanged} for unchanged "
                f"{noun}. That is an association, and does not prove a cause."
            )
        first, second = self._samples
        return [*notes, f"Up means more inclusion in {first} than in {second}, and down less."]

    def _zone_row(self, zone: Zone, first: EventClass = EventClass.UP) -> list[str]:
        """The class `first`, the other changed class, and the unchanged."""
        means = self._zone_means[
            [first, 1 - first, EventClass.UNCHANGED], self._map.zones.index(zone)
        ]
        style = ".1%" if self._map.signal.kind.is_present_or_not else ".2f"
        return ["–" if np.isnan(mean) else format(mean, style) for mean in means]

    def _figure(self) -> Figure:
        labels = {k.key: f"{self._classed.count(k):,} {self._fates[k]}" for k in EventClass}
        caption = (
            f"The {self._measure} in a sliding window of {WINDOW} nt. The bands come from "
            f"{self._settings.permutations:,} shuffles of the classes, and hold across all "
            f"positions: by chance, 1 map in {1 / ALPHA:.0f} has a point outside them."
        )
        return map_figure(
            self._tables.smoothed,
            classes=labels,
            sites={site.name: self._words.sites[site.name] for site in self._map.sites},
            y_label=capitalized(self._measure),
            caption=caption,
        )

    def _mark_items(self) -> list[Item]:
        rows = [
            (
                *(mark.kind.key, "more" if mark.z > 0 else "less", self._place(mark.zone)),
                *(f"{mark.first} to {mark.last}".replace("-", "−"), mark.z),
            )
            for mark in self._marks
        ]
        columns = ("Class", "Has", "Where", "Nucleotides from the splice site", "z")
        caption = "The stretches where a class differs from the unchanged by more than chance."
        return [Table(columns, rows, caption)] if rows else []

    def _zone_table(self) -> Table:
        rows = [(self._place(zone), *self._zone_row(zone)) for zone in self._map.zones]
        caption = (
            f"The {self._measure} in the {INTO_EXON} nt of exon or the {INTO_INTRON} nt of intron "
            "beside each splice site. The unchanged are weighted to resemble the changed. "
            "events.tsv has these figures for each event."
        )
        return Table(("Where", *(kind.key.capitalize() for kind in EventClass)), rows, caption)

    def _target_sections(self) -> list[Section]:
        """The events behind the leading mark: the likeliest direct targets."""
        if not self._marks or (mark := self._marks[0]).z < 0:
            return []
        value = pl.col(mark.zone.key)
        usual = self._zone_means[EventClass.UNCHANGED, self._map.zones.index(mark.zone)]
        events = self._tables.events.filter(pl.col("class") == mark.kind.key, value > usual)
        rows = events.sort(
            value, pl.col("change").abs(), descending=True, maintain_order=True
        ).select(
            pl.col("gene").fill_null(pl.col("name")),
            pl.format("{}:{}-{}({})", "chrom", "start", "end", "strand"),
            "change",
        )
        lead = (
            f"These {self._words.noun} {self._fates[mark.kind]}, and have {self._difference(mark)} "
            "than the average unchanged one. events.tsv has every event."
        )
        columns = ("Gene", "Position", "Change in inclusion")
        table = Table(columns, rows.head(_MOST_LISTED).rows(), searchable=True)
        return [Section("Candidate targets", [lead, table])]

    def _class_items(self) -> list[Item]:
        table, settings = self._events.table, self._settings
        tested = table["fdr"].is_not_null().any()
        rule = (
            f"An event goes up or down if its inclusion changes by at least {settings.min_change:g}"
            + (f", at an FDR of at most {settings.max_fdr:g}." if tested else ". No FDR was given.")
        )
        known = [name for name in ("inclusion", "reads") if table[name].is_not_null().any()]
        if not known:
            return [f"{rule} The table has neither inclusion levels nor read counts to match on."]
        inclusion, reads = self._classed.typical
        rows = [(k.key, self._classed.count(k), inclusion[k], reads[k]) for k in EventClass]
        return [
            f"{rule} The unchanged events are weighted to resemble the changed in "
            f"{' and '.join(known)}, as far as they allow, and the shuffles exchange only events "
            "that are alike in this.",
            Table(("Class", "Events", "Mean inclusion", "Reads (geometric mean)"), rows),
        ]
