"""What a result says of an RNA map."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from ribolex.core.arrays import Floats
from ribolex.core.statistics import ALPHA
from ribolex.inference.event_classes import EventClass
from ribolex.inference.map_signals import WINDOW, Signal, SignalKind
from ribolex.inference.rnamap import Mark, Zone
from ribolex.io.splicing import INTO_EXON, INTO_INTRON, EventKind
from ribolex.plot.figure import Figure
from ribolex.plot.profiles import map_figure
from ribolex.report.inputs import capitalized, input_section, listed
from ribolex.report.page import Answer, Item, Page, Section, Table
from ribolex.results.rnamap import MapTables


class _EventWords(NamedTuple):
    noun: str
    outcomes: tuple[str, str]
    """What events are more of if they go up, and if they go down."""
    effects: tuple[str, str]
    sites: dict[str, str]
    """What stands before "5′ splice site" or "3′ splice site", by the name of the site."""


_FEW, _LOOSE_INCLUSION = 100, 0.15
_FORMS = ("exons", ("lengthened", "shortened"), ("the long form", "the short form"))
_FLANKING = {"upstream_5ss": "upstream ", "downstream_3ss": "downstream "}
_SHORT, _LONG = "short form's ", "long form's "
_EVENT_WORDS = {
    EventKind.SKIPPED_EXON: _EventWords(
        "exons", ("included", "skipped"), ("inclusion", "skipping"), _FLANKING
    ),
    EventKind.ALTERNATIVE_5SS: _EventWords(
        *_FORMS, _FLANKING | {"upstream_5ss": _SHORT, "5ss": _LONG}
    ),
    EventKind.ALTERNATIVE_3SS: _EventWords(
        *_FORMS, _FLANKING | {"3ss": _LONG, "downstream_3ss": _SHORT}
    ),
    EventKind.RETAINED_INTRON: _EventWords(
        "introns", ("retained", "spliced out"), ("retention", "splicing out"), {}
    ),
}
_AROUND_SKIPPED_EXON = {
    "upstream_5ss_exon": "in the preceding exon",
    "upstream_5ss_intron": "downstream of the preceding exon",
    "3ss_intron": "upstream of the exon",
    "3ss_exon": "at the start of the exon",
    "5ss_exon": "at the end of the exon",
    "5ss_intron": "downstream of the exon",
    "downstream_3ss_intron": "upstream of the following exon",
    "downstream_3ss_exon": "in the following exon",
}
_MOST_LISTED = 2000
_KNOCKED_DOWN = r"(?i:knock|deplet|rnai|(?<![a-z])k[do](?![a-z]))|K[DO]$"
_SILENCED = r"^s[hi](?![_-]?(?i:control|ctr?l|n[tc]$|scr|luc|gfp))[A-Z_-]"
_LESS, _MORE = f"{_KNOCKED_DOWN}|{_SILENCED}", r"(?i:overexp|(?<![a-z])oe(?![a-z]))|OE$"
"""In the name of a sample that has less of the protein, or more."""


def _signal_words(signal: Signal, noun: str) -> tuple[str, str]:
    """What is mapped, and what a class's mean of its events' highest values then is."""
    if len(motifs := signal.motifs) == 1:
        return motifs[0].consensus, f"share of {noun} with {motifs[0].consensus}"
    return {
        SignalKind.PEAKS: ("binding", f"share of {noun} with a peak"),
        SignalKind.CROSSLINKS: ("crosslinking", "mean of the highest log2(1 + cDNAs)"),
        SignalKind.MODEL: ("predicted binding", "mean of the highest score"),
        SignalKind.MOTIFS: ("sequence that fits the motifs", f"share of {noun} with a motif"),
    }[signal.kind]


def map_page(title: str, tables: MapTables) -> Page:
    report = _MapReport(tables)
    sections = [*report.sections(), input_section(tables)]
    return Page(title, report.answer(), sections, methods=report.methods())


class _MapReport:
    """The answer and the sections of one map, which share their words."""

    def __init__(self, tables: MapTables) -> None:
        self._tables, self._settings, self._samples = tables, tables.settings, tables.samples
        self._map = rna_map = tables.rna_map
        self._classed, self._events = rna_map.classed, rna_map.classed.events
        self._words, self._marks = _EVENT_WORDS[self._events.kind], rna_map.marks
        self._subject, self._measure = _signal_words(rna_map.signal, self._words.noun)
        self._kinds = [kind for kind in EventClass if self._classed.count(kind)]
        self._labels = [*(f"more {each}" for each in self._words.outcomes), "unchanged"]
        self._titles = [*(f"{x} in {self._samples[0]}" for x in self._labels[:-1]), "unchanged"]
        self._fates = [f"are {each} more" for each in self._words.outcomes]
        self._sites = {
            site.name: f"{self._words.sites.get(site.name, '')}{site.name[-3]}′ splice site"
            for site in rna_map.sites
        }

    def answer(self) -> Answer:
        facts = [(f"{self._classed.count(k):,}", self._titles[k]) for k in self._kinds]
        return Answer(self._sentence(), self._caveats(), [], facts, self._notes())

    def sections(self) -> list[Section]:
        return [
            Section("The map", [self._figure(), *self._mark_items()]),
            Section("By exon and intron", [self._zone_table()]),
            *self._target_sections(),
            Section("The classes", [self._class_sentences()]),
        ]

    def methods(self) -> list[str]:
        classes = listed(f"{self._classed.count(k):,} {self._labels[k]}" for k in self._kinds)
        return [
            f"{capitalized(self._subject)} was mapped in windows of {WINDOW} nt around the splice "
            f"sites of {self._words.noun} ({classes}), after Yee et al. (2019).",
            self._class_sentences(),
            f"Differences were tested by {self._settings.permutations:,} shuffles, at a "
            f"family-wise error rate of {ALPHA}.",
        ]

    def _sentence(self) -> str:
        noun = self._words.noun
        if not self._marks:
            return (
                f"Around {noun} that change, no place has clearly more or less {self._subject} "
                f"than around unchanged {noun} with as much of it nearby."
            )
        first, *others = self._marks
        sentences = [
            f"{capitalized(noun)} that {self._fates[first.kind]} in {self._samples[0]} than in "
            f"{self._samples[1]} have {self._difference(first)}. {self._meaning(first)}"
        ]
        sentences += [
            f"Those that {self._fates[mark.kind]} have {self._difference(mark)}."
            for mark in others
            if mark.kind != first.kind
        ]
        return " ".join(sentences[:2])

    def _meaning(self, mark: Mark) -> str:
        """Bound exons that are skipped once the protein is gone needed it for their inclusion."""
        first, second = (
            bool(re.search(_LESS, x)) - bool(re.search(_MORE, x)) for x in self._samples
        )
        kind = mark.kind if (first < second) == (mark.z > 0) else 1 - mark.kind
        lead = "So" if first != second else f"If {self._samples[0]} has less of the protein,"
        return f"{lead} {self._subject} there goes with {self._words.effects[kind]}."

    def _difference(self, mark: Mark) -> str:
        return f"{'more' if mark.z > 0 else 'less'} {self._subject} {self._place(*mark.zones)}"

    def _place(self, zone: Zone, *others: Zone) -> str:
        if self._events.kind == EventKind.SKIPPED_EXON:
            return "in and around the exon" if others else _AROUND_SKIPPED_EXON[zone.key]
        sites = dict.fromkeys(self._sites[each.site.name] for each in (zone, *others))
        side = "around" if others else "downstream of" if zone.downstream else "upstream of"
        return f"{side} the {' and the '.join(sites)}"

    def _caveats(self) -> list[str]:
        caveats, classed = [], self._classed
        inclusion = classed.means(self._events.table["inclusion"].cast(float).to_numpy())
        if self._marks and abs(inclusion[self._marks[0].kind] - inclusion[-1]) > _LOOSE_INCLUSION:
            caveats.append(
                "The unchanged events could not be matched closely on inclusion, which may "
                "explain part of the difference."
            )
        if not self._marks and (fewest := min(map(classed.count, self._kinds[:-1]))) < _FEW:
            caveats.append(f"In a class of {fewest} events, only a strong effect could show.")
        if not self._settings.samples:
            caveats.append(
                "Check which sample is which, such as knockdown and control. The option --samples "
                "names them."
            )
        return caveats

    def _notes(self) -> list[str]:
        return [
            f"{capitalized(self._place(*mark.zones))}, the {self._measure} is "
            f"{self._mean(mark.kind, *mark.zones)} for those that "
            f"{self._fates[mark.kind]}, against "
            f"{self._mean(EventClass.UNCHANGED, *mark.zones)} for unchanged {self._words.noun} "
            "with as much nearby. That is an association, and does not prove a cause."
            for mark in self._marks[:1]
        ]

    def _highest(self, *zones: Zone) -> Floats:
        """Each event's highest value in these zones."""
        columns = [self._map.zones.index(zone) for zone in zones]
        return np.asarray(np.fmax.reduce(self._map.highest[:, columns], axis=1))

    def _mean(self, kind: EventClass, *zones: Zone) -> str:
        mean = self._classed.means(self._highest(*zones))[kind]
        style = ".1%" if self._map.signal.kind.is_present_or_not else ".2f"
        return "–" if np.isnan(mean) else format(mean, style)

    def _figure(self) -> Figure:
        labels = {k.key: f"{self._classed.count(k):,} {self._titles[k]}" for k in self._kinds}
        caption = (
            f"The {self._measure} in a sliding window of {WINDOW} nt. The bands come from "
            f"{self._settings.permutations:,} shuffles among {self._words.noun} with as much "
            f"{self._subject} nearby. By chance, at most 1 map in {1 / ALPHA:.0f} has any mark."
        )
        return map_figure(
            self._tables.smoothed,
            classes=labels,
            sites=self._sites,
            y_label=capitalized(self._measure),
            caption=caption,
        )

    def _mark_items(self) -> list[Item]:
        rows = [
            (
                self._labels[m.kind],
                self._difference(m),
                f"{m.first} to {m.last}".replace("-", "−"),
                m.z,
            )
            for m in self._marks
        ]
        columns = ("Class", "Has", "Nucleotides from the splice site", "z")
        caption = "The stretches where a class differs from the unchanged by more than chance."
        return [Table(columns, rows, caption)] if rows else []

    def _zone_table(self) -> Table:
        rows = [(self._place(z), *(self._mean(k, z) for k in self._kinds)) for z in self._map.zones]
        caption = (
            f"The {self._measure} in the {INTO_EXON} nt of exon or the {INTO_INTRON} nt of intron "
            "beside each splice site. The unchanged are weighted to resemble the changed. "
            "events.tsv has these figures for each event."
        )
        return Table(("Where", *(capitalized(self._labels[k]) for k in self._kinds)), rows, caption)

    def _target_sections(self) -> list[Section]:
        """The events behind the leading mark: the likeliest direct targets."""
        if not self._marks or (mark := self._marks[0]).z < 0:
            return []
        value = pl.max_horizontal(zone.key for zone in mark.zones)
        usual = self._classed.means(self._highest(*mark.zones))[EventClass.UNCHANGED]
        events = self._tables.events.filter(pl.col("class") == mark.kind.key, value > usual)
        rows = events.sort(
            value, pl.col("change").abs(), descending=True, maintain_order=True
        ).select(
            pl.col("gene").fill_null(pl.col("name")),
            pl.format("{}:{}-{}({})", "chrom", "start", "end", "strand"),
            "change",
        )
        lead = (
            f"These {self._words.noun} are {self._titles[mark.kind]}, and have "
            f"{self._difference(mark)} than the average unchanged one. events.tsv has every event."
        )
        columns = ("Gene", "Position", "Change in inclusion")
        table = Table(columns, rows.head(_MOST_LISTED).rows(), searchable=True)
        return [Section("Candidate targets", [lead, table])]

    def _class_sentences(self) -> str:
        table, settings = self._events.table, self._settings
        known = (f", in {name}" for name in ("inclusion", "reads") if table[name].count())
        tested = f", at an FDR of at most {settings.max_fdr:g}" if table["fdr"].count() else ""
        return (
            f"An event has changed if its inclusion moves by at least {settings.min_change:g}"
            f"{tested or '. No FDR was given'}. The unchanged events are weighted to resemble the "
            f"changed in their amount of {self._subject}{''.join(known)}, as far as they allow. "
            "Shuffles exchange only events that are alike, so the map tests where that amount lies."
        )
