"""`scan`: the sites of a model or of motifs, in sequences or in every gene."""

from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl

from ribolex.api.commands import FindSites, MotifInput
from ribolex.api.inputs import (
    is_model,
    load_motifs,
    named_models,
    open_model,
    open_panels,
    warn_without_signal,
)
from ribolex.api.running import command, running
from ribolex.core.errors import InputError, UsageError
from ribolex.core.motif import Pwm
from ribolex.core.progress import log
from ribolex.core.sequences import Sequences
from ribolex.genome.gene_sequences import gene_sequences
from ribolex.genome.reference import Reference, open_reference
from ribolex.inference.atlas_experiments import experiment_model
from ribolex.inference.panels import AtlasPanel, Panel, PanelScan
from ribolex.inference.predictor import TrainedModel
from ribolex.inference.scanning import ModelScan, MotifScan, Scan, gene_sites
from ribolex.io.output import optional_output
from ribolex.io.sequences import sequence_batches
from ribolex.io.source import Source
from ribolex.io.track import Track, track_files
from ribolex.io.tsv import format_bed
from ribolex.models.atlas.atlas import Atlas
from ribolex.options.study import SequenceInput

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
        scanner: Scan
        spelling: tuple[str, ...] = ()
        model, *others = models.values()
        if others:
            scanner = _panel_scan(open_panels(models, atlas=request.atlas), request)
        elif is_model(model):
            opened = open_model(model, atlas=request.atlas)
            if isinstance(opened, Atlas) and len(opened.names) > 1:
                scanner = _panel_scan([AtlasPanel(opened)], request)
            else:
                predictor = experiment_model(opened, 0) if isinstance(opened, Atlas) else opened
                scanner = _model_scan(predictor, request, track)
                request = request.with_defaults(space=predictor.space)
                spelling = predictor.recipe.chromosomes
        elif track:
            raise UsageError("--track needs a model. Motifs give sites only.")
        elif motifs := load_motifs(model):
            scanner = _motif_scan(motifs, request)
        else:
            log.warning("There is no motif to scan for.")
            return pl.DataFrame() if stream is None else None
        reference = open_reference(request.reference)
        if sequences is None:
            tables = _in_genes(scanner, reference, spelling)
        else:
            tables = _in_sequences(scanner, sequences, request)
        if track and request.reference.genome:
            tables = _measuring(tables, track, reference)
        tables = (table.drop("peak", strict=False) for table in tables)
        if stream is None:
            return pl.concat(tables)
        count = 0
        for table in tables:
            digits = pl.col("^(control_rate|p)$").round_sig_figs(4).cast(pl.String)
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
    return named_models(models) if models else {"motifs": []}, sequences


def _panel_scan(panels: list[Panel], settings: FindSites) -> PanelScan:
    if settings.track:
        raise UsageError("--track takes one model, such as atlas:QKI_K562.")
    if settings.background:
        raise UsageError("--background is for one file of motifs, with no model.")
    return PanelScan(panels, settings.control_rate)


def _model_scan(predictor: TrainedModel, settings: FindSites, track: Track | None) -> ModelScan:
    if settings.background:
        raise UsageError("--background is for motifs: a model carries its own rates.")
    warn_without_signal(predictor)
    if (least := predictor.calibration.rates.min()) > settings.control_rate:
        log.warning(
            f"No site can pass: this model cannot vouch for a rate under "
            f"{least:.2g} a kilobase. Raise --control-rate."
        )
    return ModelScan(predictor, settings.control_rate, track)


def _motif_scan(motifs: list[Pwm], settings: FindSites) -> MotifScan:
    letters = motifs[0].alphabet.letters
    weights = np.array(settings.background or [1] * len(letters))
    if len(weights) != len(letters):
        raise UsageError(f"--background needs a number for each of {' '.join(letters)}.")
    scanner = MotifScan(motifs, weights / weights.sum(), settings.control_rate)
    if weak := [motifs[index].name for index in np.flatnonzero(~scanner.scanner.findable)]:
        log.warning(
            f"Even the best word of {len(weak):,} of {len(motifs):,} motifs is too common to pass "
            f"({_some(weak)}). Raise --control-rate to find their sites."
        )
    return scanner


def _in_genes(
    scanner: Scan, reference: Reference, spelling: tuple[str, ...]
) -> Iterator[pl.DataFrame]:
    if scanner.alphabet.name != "rna":
        raise InputError("Genes are scanned as RNA. For protein, pass the sequences as FASTA.")
    batches = _usable(gene_sequences(reference, spelling=spelling), scanner)
    return gene_sites(scanner, batches, blocks=reference.space == "spliced")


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
