"""`view`: the figure of one gene, transcript or region."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from ribolex.api.commands import ViewGene
from ribolex.api.running import command, running
from ribolex.core.axis import Axis, both_strands, chromosome_key, on_minus
from ribolex.core.cdna_counts import Counts
from ribolex.core.errors import InputError, UsageError
from ribolex.core.intervals import Intervals
from ribolex.core.progress import log
from ribolex.core.threads import thread_map
from ribolex.genome.named_rnas import Rnas, find_rnas, read_rnas
from ribolex.genome.reference import Reference, open_reference
from ribolex.io.alignments import ReadOptions
from ribolex.io.cache import Entry, cached
from ribolex.io.crosslinks import read_crosslinks, read_replicates
from ribolex.io.output import output_file
from ribolex.io.sample_sheet import Sample, read_sample_sheet
from ribolex.io.source import PathLike, Source, as_source
from ribolex.options.study import PeakSettings
from ribolex.plot.figure import Figure
from ribolex.report.tracks import track_figure
from ribolex.results.tracks import Replicate, Stretch
lazy from ribolex.api.inputs import is_motif, named_models, open_panels
lazy from ribolex.genome.libraries import check_strands
lazy from ribolex.genome.peak_selection import Selection

__all__ = ["View", "view"]

MOST_NUCLEOTIDES, MOST_BINDERS = 5_000_000, 24


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class View(Figure):
    """The figure of one gene or region.

    Attributes:
        chrom: The chromosome of what is drawn.
        start: Its start, from 0.
        end: Its end.
        strand: `+` or `-`.
    """

    chrom: str
    start: int
    end: int
    strand: str


@command(ViewGene)
def view(request: ViewGene) -> View:
    """Draw crosslinks, peaks, predicted sites and transcripts along one RNA, from 5′ to 3′.

    Returns:
        The figure with its table and caption, whether or not they were written.

    Example:
        >>> import polars as pl
        >>> peaks = pl.DataFrame({"chrom": "chr1", "start": 150, "end": 190, "strand": "-"})
        >>> ribolex.view("chr1:101-200", peaks=peaks).table["kind", "rna_start", "rna_end"].rows()
        [('region', 0, 100), ('peaks', 0, 100), ('peak', 10, 50)]
    """
    samples = read_sample_sheet(as_source(request.samples, "samples")) if request.samples else []
    with running(request), ExitStack() as files:
        inputs = [*request.inputs, *(f for each in samples for f in each.crosslinks + each.input)]
        paths = [Path(request.output)] if request.output else []
        paths += [path.with_suffix(".tsv") for path in paths]
        streams = [files.enter_context(output_file(path, inputs)) for path in paths]
        figure = _figure(request, samples)
        if streams:
            streams[0].write(figure.render(paths[0].suffix[1:].lower()))
            streams[1].write(figure.tsv.encode())
            log.info("%s", figure.caption)
    region = figure.table["chrom", "start", "end", "strand"].row(0, named=True)
    drawn = (figure.name, figure.table, figure.draw, figure.caption, figure.size, figure.margins)
    return View(*drawn, **region)


def _figure(request: ViewGene, samples: Sequence[Sample]) -> Figure:
    reference = open_reference(request.reference)
    rna = _one_rna(reference, request.gene)
    axis = reference.axis_of(rna.loci.chroms)
    blocks = axis.chains(rna.loci).blocks
    replicates, inputs = _libraries(request, samples, reference, axis, both_strands(blocks))
    peaks = dict(_peaks(request, reference, axis))
    if not rna.loci.strands[0]:
        blocks = _busier_strand(request.gene, blocks, replicates, list(peaks.values()))
        rna = rna._replace(loci=replace(rna.loci, strands=np.where(on_minus(blocks.starts), -1, 1)))
    stretch = Stretch(request.name or rna.names[0], axis, blocks, request.smooth)
    rows = [stretch.features("peak", name, called) for name, called in peaks.items()]
    if replicates:
        own = [each.counts.inside(blocks)[0].total for each in replicates]
        if empty := [each.name for each, n in zip(replicates, own, strict=True) if not n]:
            log.warning(f"No crosslink lies in {request.gene} in: {', '.join(empty)}.")
        if request.normalize == "region":
            replicates = [each._replace(total=n) for each, n in zip(replicates, own, strict=True)]
        rows.insert(0, stretch.crosslinks(replicates))
    if request.models is not None:
        rows.append(_predictions(request, reference, rna, stretch))
    if genes := reference.annotation:
        named = np.flatnonzero(genes.transcripts.ids == rna.names[0])
        alone = len(blocks) > 1 or (len(named) and "transcripts" not in request.given)
        most = 1 if alone else request.transcripts
        rows.append(stretch.transcripts(genes.transcripts, most, first=named))
        if len(drawn := set(rows[-1]["track"])) == 1 and stretch.title not in drawn:
            stretch = replace(stretch, title=request.name or f"{drawn.pop()}, {stretch.title}")
    if not any(map(len, rows)):
        raise InputError(f"{request.gene}: no transcript lies here, so there is nothing to draw.")
    return track_figure("view", stretch, *rows, of=f"of the {request.normalize}", muted=inputs)


def _one_rna(reference: Reference, wanted: str) -> Rnas:
    rnas = find_rnas(reference, [wanted])
    if len(places := rnas.loci.describe()) > 1:
        log.warning(f"{len(places)} genes are named {wanted}. Drawing the one at {places[0]}.")
    if rnas.loci.lengths[0] > MOST_NUCLEOTIDES:
        raise InputError(f"{wanted}: over the limit of {MOST_NUCLEOTIDES:,} nt. Draw a part.")
    return Rnas(rnas.names[:1], rnas.loci.take(np.array([0])), rnas.lines[:1])


def _libraries(
    request: ViewGene, samples: Sequence[Sample], reference: Reference, axis: Axis, kept: Intervals
) -> tuple[list[Replicate], set[str]]:
    """Each library's counts in the places `kept`, and the names of the inputs' tracks."""
    options = ReadOptions(genome=reference.genome if request.reference.genome else None)

    genes = reference.annotation

    def read(files: Sequence[PathLike], *, apart: bool = False) -> list[Replicate]:
        def whole() -> list[tuple[str, Counts, int]]:
            if apart:
                libraries = read_replicates(files, axis, options, need_counts=False)
            else:
                libraries = [read_crosslinks(files, axis, options, need_counts=False)]
            if genes:
                for library in libraries:
                    check_strands(library, genes.transcripts.transcribed, genes.source)
            return [(each.name, each.counts, each.counts.total) for each in libraries]

        # Users draw one gene after another, and each figure needs the libraries' totals.
        kind = repr(("counts", apart, [*map(chromosome_key, axis.names)], axis.aliases))
        found = cached(Entry.of(kind, [Source.of(each).file for each in files]), whole)
        return [Replicate(name, name, counts.inside(kept)[0], n) for name, counts, n in found]

    jobs = {tuple(each.crosslinks): (each.name, each.condition) for each in samples}
    inputs: dict[tuple[Path, ...], tuple[str, str]] = {}
    for sample in (each for each in samples if each.input):
        users = {each.condition for each in samples if each.input == sample.input}
        track = "input" if len(users) > 1 else f"{sample.condition} input"
        inputs.setdefault(tuple(sample.input), (f"{sample.name} input", track))
    libraries = [found[0] for found in thread_map(read, [*jobs, *inputs])]
    labels = [*jobs.values(), *inputs.values()]
    if files := [each for role, each in request.sources() if role == "crosslinks"]:
        libraries += (more := read(files, apart=True))
        names = _distinct([each.name for each in more], {track for _, track in labels})
        labels += zip(names, names, strict=True)
    named = zip(labels, libraries, strict=True)
    replicates = [Replicate(*label, each.counts, each.total) for label, each in named]
    return replicates, {track for _, track in inputs.values()}


def _peaks(request: ViewGene, reference: Reference, axis: Axis) -> Iterator[tuple[str, Intervals]]:
    """Each file's peaks that pass the filters."""
    settings = PeakSettings.whole(request.filters, request.columns)
    files = [each for role, each in request.sources() if role == "peaks"]
    names = _distinct([each.stem if each.content is None else "peaks" for each in files])
    for name, file in zip(names, files, strict=True):
        yield name, Selection([file], reference, settings, axis=axis).called


def _distinct(names: list[str], taken: frozenset[str] | set[str] = frozenset()) -> list[str]:
    """Tracks are told apart by their names, so equal ones are numbered."""
    clashes = (names.count(name) > 1 or name in taken for name in names)
    return [
        f"{n} ({i})" if c else n for i, (n, c) in enumerate(zip(names, clashes, strict=True), 1)
    ]


def _busier_strand(
    region: str, plus: Intervals, replicates: Sequence[Replicate], peaks: Sequence[Intervals]
) -> Intervals:
    """The side of a region without a strand that has more cDNAs, or else more peaks."""
    sides = both_strands(plus)

    def activity(side: Intervals) -> tuple[int, int]:
        cdnas = sum(each.counts.inside(side)[0].total for each in replicates)
        return cdnas, sum(len(each.clip(side).blocks) for each in peaks)

    forward, reverse = activity(sides[1:]), activity(sides[:1])
    if forward == reverse:
        raise UsageError(f"Nothing tells which strand to draw. Add it, as in {region}:+")
    log.info("Drawing the strand of %s that has more signal. Add :+ or :- to choose.", region)
    return sides[1:] if forward > reverse else sides[:1]


def _predictions(
    request: ViewGene, reference: Reference, rna: Rnas, stretch: Stretch
) -> pl.DataFrame:
    assert request.models is not None
    named = named_models(request.models)
    # The command line takes a word such as UGCAUG for a file.
    named |= {name: [name] for name in named if is_motif(name) and name == str(named[name])}
    panels = open_panels(named, atlas=request.atlas)
    names = [binder.name for panel in panels for binder in panel.binders]
    if len(names) > MOST_BINDERS:
        raise UsageError(
            f"{len(names):,} motifs and models are over the limit of {MOST_BINDERS} tracks. Name "
            "some, as in atlas:QKI. `ribolex annotate` finds which stand out."
        )
    sequence = read_rnas(reference, rna, request.gene).sequences
    return stretch.binders(panels, _distinct(names), sequence, request.control_rate)
