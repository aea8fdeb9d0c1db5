"""`rnamap`: binding around the exons that a protein regulates."""

from dataclasses import replace

from numpy.random import default_rng

from ribolex.api.commands import MapEvents
from ribolex.api.inputs import is_model, load_motifs, trained_model
from ribolex.api.results import MapResult
from ribolex.api.running import Delivery, command, running, start_checksums
from ribolex.core.alphabet import RNA
from ribolex.core.errors import InputError, UsageError
from ribolex.core.progress import log, task
from ribolex.genome.libraries import check_strands
from ribolex.genome.peak_selection import Selection
from ribolex.genome.reference import Reference, open_reference
from ribolex.genome.splice_sites import load_events, read_around, require_nearby
from ribolex.inference import map_signals
from ribolex.inference.event_classes import classify, thin
from ribolex.inference.map_signals import Signal, SignalKind
from ribolex.inference.panels import ModelPanel, MotifPanel, Panel
from ribolex.inference.rnamap import make_map
from ribolex.io.alignments import ReadOptions
from ribolex.io.crosslinks import Library, read_replicates
from ribolex.io.source import as_source
from ribolex.io.splicing import Events
from ribolex.options.study import PeakSettings, ReferenceSettings
from ribolex.report.rnamap import map_page
from ribolex.results.rnamap import MapTables
from ribolex.results.study import Account

__all__ = ["rnamap"]


@command(MapEvents)
def rnamap(request: MapEvents) -> MapResult:
    """Map binding around the splice sites of exons that change, and of those that do not.

    Returns:
        The tables, figure and sentence, whether or not they were written.

    Example:
        >>> import polars as pl
        >>> starts = pl.int_range(1000, 300_000, 2000, eager=True)
        >>> exons = pl.DataFrame({"chrom": "1", "start": starts, "end": starts + 99, "strand": "+"})
        >>> exons = exons.with_columns(dPSI=pl.Series([-0.3, 0.0, 0.3] * 50))
        >>> peaks = exons[::3].with_columns(pl.col("start", "end") + 150).drop("dPSI")
        >>> ribolex.rnamap(exons, peaks=peaks).summary["answer"][:85]
        'Exons that are skipped more in sample 1 than in sample 2 have more binding downstream'
    """
    delivery = Delivery(MapResult, request, request.report)
    rng = default_rng(0)  # Or a mark at the very limit would come and go with the seed.
    with running(request):
        start_checksums(request.inputs)
        reference = open_reference(
            ReferenceSettings.of(genome=request.genome, annotation=request.annotation)
        )
        source = as_source(request.events, "events")
        events = load_events(source, reference, request.columns, request.event_type)
        accounts: dict[str, Account] = {}
        if request.peaks or request.crosslinks:
            events, signal, accounts = _measured(request, events, reference)
        else:
            events, signal = _predicted(request, events, reference)
        classed = classify(events, request.map)
        if signal.kind == SignalKind.MODEL:
            classed = thin(classed, rng=rng)
        log.info("%s events, of which %s change.", len(classed.events), classed.changed.sum())
        for reason, count in classed.events.ledger.reasons():
            log.info("  %s skipped: %s", f"{count:,}", reason)
        with task("Mapping"):
            rna_map = make_map(classed, signal, request.map.permutations, rng=rng)
        title = request.report.name or (source.stem if source.files() else "RNA map")
        tables = MapTables(rna_map, request.map, accounts)
        return delivery.deliver(tables, map_page(title, tables))


def _measured(
    request: MapEvents, events: Events, reference: Reference
) -> tuple[Events, Signal, dict[str, Account]]:
    """Peaks or crosslinks. A genome only serves to check the events."""
    if request.genome:
        events, _ = read_around(events, reference, margin=0)
    if crosslinks := [each for role, each in request.sources() if role == "crosslinks"]:
        options = ReadOptions(genome=reference.genome if request.genome else None)
        replicates = read_replicates(crosslinks, events.axis, options, need_counts=False)
        for each in replicates:
            if genes := reference.annotation:
                check_strands(each, genes.transcripts.transcribed, genes.source)
            else:
                check_strands(each, events.extents.union(), events.ledger.source)
        library = Library.pooled(replicates)
        events = replace(events, axis=library.axis)
        require_nearby(events, map_signals.crosslinked_stretches(library.counts), library.source)
        return events, map_signals.crosslink_signal(library.counts), {}
    settings = PeakSettings.whole(request.filters, request.peak_columns)
    files = [each for role, each in request.sources() if role == "peaks"]
    try:
        peaks = Selection(files, reference, settings, axis=events.axis)
    except (InputError, UsageError) as error:  # Here, --columns is for the events.
        raise type(error)(str(error).replace("--columns", "--peak-columns")) from None
    events = replace(events, axis=peaks.axis)
    require_nearby(events, peaks.called, peaks.source)
    accounts = {"peak": Account(peaks.ledger(), len(peaks))}
    return events, map_signals.peak_signal(peaks.called), accounts


def _predicted(request: MapEvents, events: Events, reference: Reference) -> tuple[Events, Signal]:
    """A model's scores, or the sites of motifs. Like `scan`, `model` takes either."""
    panel: Panel
    if is_model(request.model):
        panel = ModelPanel("model", trained_model(request.model, atlas=request.atlas))
    elif motifs := load_motifs(request.model or request.motifs or []):
        panel = MotifPanel(motifs)
    else:
        raise InputError("There is no motif to map. Pass --peaks, or a model with --model.")
    if panel.alphabet != RNA:
        kind = panel.alphabet.name
        raise InputError(f"A map needs a model or motifs of RNA, and these are of {kind}.")
    events, excerpt = read_around(events, reference, margin=panel.reach)
    return events, map_signals.panel_signal(panel, excerpt, request.map.control_rate)
