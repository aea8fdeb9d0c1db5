"""`annotate`: which proteins bind an RNA, and where."""

from ribolex.api.commands import Annotate
from ribolex.api.inputs import name_of, named_models, open_panels
from ribolex.api.results import Annotation
from ribolex.api.running import Delivery, command, running, start_checksums
from ribolex.core.alphabet import RNA
from ribolex.core.errors import InputError
from ribolex.core.progress import log
from ribolex.core.sequences import Ledger, Records, Sequences
from ribolex.genome.named_rnas import find_rnas, read_rnas, regions_as_rnas
from ribolex.genome.reference import open_reference
from ribolex.inference.binders import annotate_sequences
from ribolex.io.peaks import read_peaks
from ribolex.io.sequences import join_within, kind_of, sequence_batches
from ribolex.io.source import Source, as_source, is_readable
from ribolex.report.annotate import annotate_page
from ribolex.results.annotate import AnnotateTables

__all__ = ["annotate"]

MOST_RNAS, MOST_NUCLEOTIDES = 2000, 10_000_000
_ADVICE = "Annotate a part at a time, or use `ribolex scan atlas`, which takes any amount."
_MOST_IN_TITLE = 3


@command(Annotate)
def annotate(request: Annotate) -> Annotation:
    """Rank proteins by their sites in each RNA, against what chance would give it.

    Returns:
        The tables and figures, whether or not they were written.

    Example:
        >>> rna = "UGCAUG".join(each[:60] for each in unbound[:8])
        >>> ribolex.annotate({"utr": rna}).proteins["protein"][0]
        'RBFOX2'
    """
    delivery = Delivery(Annotation, request, request.report)
    with running(request):
        start_checksums(request.inputs)
        named = named_models("atlas" if request.models is None else request.models)
        panels = open_panels(named, atlas=request.atlas)
        records = _rnas(request, min(panel.min_length for panel in panels))
        found = annotate_sequences(
            records.sequences, panels, request.control_rate, seed=request.run.seed
        )
        title = request.report.name or _title(request, records.sequences)
        tables = AnnotateTables(found, records.ledger)
        return delivery.deliver(tables, annotate_page(title, tables))


def _rnas(request: Annotate, least: int) -> Records:
    given, reference = request.sequences, open_reference(request.reference)
    source = "--genes" if given is None else name_of(given)
    if given is None:
        records = read_rnas(reference, find_rnas(reference, request.genes), source)
    elif is_readable(given) and kind_of(as_source(given, "sequences"), request.columns) == "peaks":
        regions = read_peaks(as_source(given, "sequences"), request.columns)
        records = read_rnas(reference, regions_as_rnas(reference, regions), source)
    else:
        batches = sequence_batches(given, RNA, request.columns)
        limits = {"count": MOST_RNAS, "nucleotides": MOST_NUCLEOTIDES}
        records = Records(join_within(batches, source, **limits, advice=_ADVICE), Ledger(source))
    if not len(records):
        raise InputError(f"{source}: there are no sequences.")
    reason = f"fewer than {least} known nucleotides"
    records = records.skip_unusable(records.sequences.known_lengths < least, reason)
    for reason, count in records.ledger.reasons():
        log.warning(f"Skipped {count:,} of the RNAs: {reason}.")
    return records


def _title(request: Annotate, sequences: Sequences) -> str:
    source = request.sequences
    if len(sequences) > 1 and isinstance(source, Source) and source.files():
        return source.stem
    few = len(sequences) <= _MOST_IN_TITLE
    return ", ".join(sequences.names.tolist()) if few else f"{len(sequences):,} RNAs"
