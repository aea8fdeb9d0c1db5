"""`scan`: the sites of models or of motifs, in sequences or in every gene."""

from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl

from ribolex.api.commands import FindSites, MotifInput
from ribolex.api.inputs import is_model, named_models, open_panel
from ribolex.api.running import command, running
from ribolex.core.alphabet import RNA
from ribolex.core.errors import InputError, UsageError
from ribolex.core.progress import log
from ribolex.core.sequences import Sequences
from ribolex.genome.reference import Reference, open_reference
from ribolex.inference.panels import MotifPanel, Panel
from ribolex.inference.scanning import Scan
from ribolex.io.output import optional_output
from ribolex.io.sequences import sequence_batches
from ribolex.io.source import Source
from ribolex.io.tsv import format_bed
from ribolex.options.study import SequenceInput
lazy from ribolex.genome.gene_sequences import gene_sequences
lazy from ribolex.io.track import Track, track_files

__all__ = ["scan"]

_MOST_NAMED = 10


@command(FindSites)
def scan(request: FindSites) -> pl.DataFrame | None:
    """Find the sites of models or of motifs, in sequences or in every gene of a genome.

    Returns:
        BED6 (BED12 in spliced space), `score` and `control_rate`; for motifs also `p`. With
        motifs or several models, `name` is theirs and `record` the sequence's. With `output`, the
        sites are written as they are found, and nothing is returned.

    Example:
        >>> ribolex.scan(["UGCAUG"], {"utr": "AAAAUGCAUGAA"}).select("start", "end").rows()
        [(4, 10)]
    """
    models, sequences = _models_and_sequences(request)
    if (sequences is None) != bool(request.reference.genome and request.reference.annotation):
        raise UsageError("Pass either sequences to scan, or both --genome and --annotation.")
    with running(request), ExitStack() as files:
        inputs = [*request.inputs, *models.values()]
        stream = files.enter_context(optional_output(request.output, inputs))
        tracks = track_files(Path(request.track), inputs) if request.track else nullcontext()
        track = files.enter_context(tracks)
        if not (panels := _panels(models, request)):
            return pl.DataFrame() if stream is None else None
        scanner = Scan(panels, request.control_rate, track)
        spaces = {panel.space for panel in panels}
        if len(spaces) == 1:
            request = request.with_defaults(space=spaces.pop())
        elif sequences is None and "space" not in request.given:
            raise UsageError(
                "Some of these models scan spliced RNA and some pre-mRNA. Pass --space spliced or "
                "--space genomic, or scan with each apart."
            )
        reference = open_reference(request.reference)
        if sequences is None:
            tables = _in_genes(scanner, reference)
        else:
            tables = _in_sequences(scanner, sequences, request)
        if track and request.reference.genome:
            tables = _measuring(tables, track, reference)
        if stream is None:
            return pl.concat(tables)
        count = 0
        for table in tables:
            digits = pl.col("^(control_rate|p)$").round_sig_figs(4).cast(pl.String).fill_null("NA")
            stream.write(format_bed(table.with_columns(digits)).encode())
            count += len(table)
        log.info(f"Found {count:,} sites with a control_rate of at most {request.control_rate:g}.")
    return None


def _models_and_sequences(
    request: FindSites,
) -> tuple[dict[str, MotifInput], SequenceInput | None]:
    """On the command line the sequences come last among the models."""
    models, sequences = request.model, request.sequences
    last = models[-1] if isinstance(models, tuple) and len(models) > 1 else None
    wants_sequences = sequences is None and not (
        request.reference.genome and request.reference.annotation
    )
    if wants_sequences and isinstance(last, Source) and not is_model(last):
        models, sequences = cast(tuple[Source, ...], models)[:-1], last
    is_empty = isinstance(models, list | tuple) and not models
    return {"motifs": []} if is_empty else named_models(models), sequences


def _panels(models: dict[str, MotifInput], request: FindSites) -> list[Panel]:
    atlas, background = request.atlas, request.background
    opened = (open_panel(*each, atlas=atlas, background=background) for each in models.items())
    panels = [panel for panel in opened if panel]
    if len({panel.alphabet.name for panel in panels}) > 1:
        raise InputError("Some of these are of RNA and some of protein. Scan with each apart.")
    if request.track and sum(len(panel.binders) for panel in panels) != 1:
        raise UsageError("--track takes one model or motif, such as atlas:QKI_K562.")
    if background and panels and not any(isinstance(panel, MotifPanel) for panel in panels):
        raise UsageError("--background is for motifs: a model carries its own rates.")
    for panel in panels:
        # The tolerance is for a rate that equals the limit but for rounding.
        mute = np.flatnonzero(panel.least_rates() > request.control_rate * (1 + 1e-9))
        if names := [panel.binders[index].name for index in mute.tolist()]:
            log.warning(
                f"Even the best site of {len(names):,} of {len(panel.binders):,} motifs or models "
                f"may be too common to pass ({_some(names)}). Raise --control-rate to find any."
            )
    return panels


def _in_genes(scanner: Scan, reference: Reference) -> Iterator[pl.DataFrame]:
    if scanner.alphabet != RNA:
        raise InputError("Genes are scanned as RNA. For protein, pass the sequences as FASTA.")
    spelling = next((panel.chromosomes for panel in scanner.panels if panel.chromosomes), ())
    batches = _usable(gene_sequences(reference, spelling=spelling), scanner)
    return scanner.gene_tables(batches, blocks=reference.space == "spliced")


def _measuring(
    tables: Iterator[pl.DataFrame], track: Track, reference: Reference
) -> Iterator[pl.DataFrame]:
    """After the last table, give the track the true lengths of its chromosomes."""
    yield from tables
    axis = reference.axis_of(track.sizes())
    track.known_sizes = dict(zip(axis.names, reference.lengths_on(axis).tolist(), strict=True))


def _in_sequences(
    scanner: Scan, given: SequenceInput, request: FindSites
) -> Iterator[pl.DataFrame]:
    blocks, spliced = None, request.reference.space == "spliced"
    for batch in _usable(sequence_batches(given, scanner.alphabet, request.columns), scanner):
        if blocks is None:  # The first batch settles it, since all rows must have the same columns.
            blocks = bool((batch.loci.block_counts > (0 if spliced else 1)).any())
        yield from scanner.tables(batch, blocks=blocks)


def _usable(batches: Iterator[Sequences], scanner: Scan) -> Iterator[Sequences]:
    """Leave out, and name, the records that are too short to hold a site."""
    skipped, used = [], 0
    for batch in batches:
        usable = batch.known_lengths >= scanner.min_length
        skipped += batch.names[~usable].tolist()
        used += int(usable.sum())
        if usable.any():
            yield batch if usable.all() else batch.take(usable)
    needed = f"{scanner.min_length} known {scanner.alphabet.units}"
    if not used:
        raise InputError(f"There is nothing to scan: no sequence has {needed}.")
    if skipped:
        log.warning(
            f"Skipped {len(skipped):,} of {len(skipped) + used:,} sequences, which have under "
            f"{needed}: {_some(skipped)}."
        )


def _some(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + (", …" if len(names) > _MOST_NAMED else "")
