"""`annotate`: which proteins bind an RNA, and where."""

from typing import Any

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
from ribolex.io.source import Source
from ribolex.report.annotate import annotate_page
from ribolex.results.annotate import AnnotateTables

__all__ = ["annotate"]

MOST_RNAS, MOST_NUCLEOTIDES = 50_000, 100_000_000
_MANY_RNAS, _MANY_NUCLEOTIDES, _FEW_PROTEINS = 2000, 10_000_000, 5
"""Beyond these, tables of every protein would run to gigabytes."""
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
        top = request.top or (_FEW_PROTEINS if _is_large(records.sequences) else None)
        found = annotate_sequences(records.sequences, panels, request.control_rate, top=top)
        title = request.report.name or _title(request, records.sequences)
        tables = AnnotateTables(found, records.ledger)
        return delivery.deliver(tables, annotate_page(title, tables))


def _rnas(request: Annotate, least: int) -> Records:
    given: Any = request.sequences
    reference = open_reference(request.reference)
    source = "--genes" if given is None else name_of(given)
    if given is None or (isinstance(given, Source) and kind_of(given, request.columns) == "peaks"):
        rnas = (
            find_rnas(reference, request.genes)
            if given is None
            else regions_as_rnas(reference, read_peaks(given, request.columns))
        )
        if len(rnas.loci) > MOST_RNAS or rnas.loci.lengths.sum() > MOST_NUCLEOTIDES:
            limit = f"{MOST_RNAS:,} RNAs or {MOST_NUCLEOTIDES:,} nucleotides"
            raise InputError(f"{source}: over the limit of {limit}. {_ADVICE}")
        records = read_rnas(reference, rnas, source)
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


def _is_large(rnas: Sequences) -> bool:
    if is_large := len(rnas) > _MANY_RNAS or len(rnas.codes) > _MANY_NUCLEOTIDES:
        log.info(
            f"For so much sequence, each RNA's first {_FEW_PROTEINS} proteins and any enriched "
            "ones are listed. --top changes that."
        )
    return is_large


def _title(request: Annotate, sequences: Sequences) -> str:
    source = request.sequences
    if len(sequences) > 1 and isinstance(source, Source) and source.files():
        return source.stem
    few = len(sequences) <= _MOST_IN_TITLE
    return ", ".join(sequences.names.tolist()) if few else f"{len(sequences):,} RNAs"
