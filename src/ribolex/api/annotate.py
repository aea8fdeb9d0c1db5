"""`annotate`: which proteins bind an RNA, and where."""

from ribolex.api.commands import Annotate
from ribolex.api.inputs import name_of, named_models, open_panels
from ribolex.api.results import Annotation
from ribolex.api.running import Delivery, command, running, start_checksums
from ribolex.core.alphabet import RNA
from ribolex.core.errors import InputError
from ribolex.core.progress import log
from ribolex.core.sequences import Ledger, Records, Sequences
from ribolex.genome.gene_sequences import gene_sequences
from ribolex.genome.reference import open_reference
from ribolex.inference.binders import annotate_sequences
from ribolex.io.sequences import join_within, sequence_batches
from ribolex.io.source import Source
from ribolex.report.annotate import annotate_page
from ribolex.results.annotate import AnnotateTables

__all__ = ["annotate"]

MOST_RNAS, MOST_NUCLEOTIDES = 2000, 10_000_000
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
    if request.sequences is None:
        source, batches = (
            "--genes",
            gene_sequences(open_reference(request.reference), request.genes),
        )
    else:
        source = name_of(request.sequences)
        batches = sequence_batches(request.sequences, RNA, request.columns)
    advice = "Annotate a part at a time, or use `ribolex scan atlas`, which takes any amount."
    sequences = join_within(
        batches, source, count=MOST_RNAS, nucleotides=MOST_NUCLEOTIDES, advice=advice
    )
    if not len(sequences):
        raise InputError(f"{source}: there are no sequences.")
    reason = f"fewer than {least} known nucleotides"
    records = Records(sequences, Ledger(source))
    records = records.skip_unusable(sequences.known_lengths < least, reason)
    if skipped := records.ledger.skipped:
        log.warning(f"Skipped {len(skipped):,} of {len(sequences):,} sequences: {reason}.")
    return records


def _title(request: Annotate, sequences: Sequences) -> str:
    source = request.sequences
    if len(sequences) > 1 and isinstance(source, Source) and source.files():
        return source.stem
    few = len(sequences) <= _MOST_IN_TITLE
    return ", ".join(sequences.names.tolist()) if few else f"{len(sequences):,} RNAs"
