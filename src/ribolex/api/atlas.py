"""`atlas list` and `atlas build`."""

from typing import Any

import numpy as np
import polars as pl

from ribolex.api.commands import AtlasBuild, AtlasList
from ribolex.api.running import command, running
from ribolex.core.axis import chromosome_key
from ribolex.core.errors import InputError, RibolexError, UsageError
from ribolex.core.progress import log, track
from ribolex.genome.peak_windows import peak_windows
from ribolex.genome.reference import Reference, open_reference, some_names
from ribolex.inference.atlas_building import (
    check_experiment_count,
    check_trained_on,
    complete_atlas,
    train_members,
)
from ribolex.inference.panels import AtlasPanel, binder_table
from ribolex.io.manifest import (
    FEWER_SITES,
    MOST_SITES,
    Row,
    cell_paths,
    is_site_table,
    read_manifest,
    read_site_table,
)
from ribolex.io.output import optional_output
from ribolex.io.source import Source, as_source
from ribolex.io.tsv import format_tsv
from ribolex.models.atlas.atlas import Atlas, motifs_of, open_atlas
from ribolex.models.atlas.in_vitro import InVitro
from ribolex.models.atlas.network import WINDOW
from ribolex.models.atlas.training_sites import TrainingSites
from ribolex.options.base import option_fields
from ribolex.options.study import PeakFilters, PeakSettings, ReferenceSettings

__all__ = ["atlas_build", "atlas_list"]

_ROW_OPTIONS = ("anchor", "columns", *option_fields(PeakFilters))


@command(AtlasList)
def atlas_list(request: AtlasList) -> pl.DataFrame:
    """List an atlas's experiments.

    Returns:
        A row for each: `experiment`, `protein`, its training `sites`, its `motif`, its held-out
        `auroc` and `aupr` against other proteins' sites, what to `trust` it for,
        whether its words `in_vitro` agree, and the close `paralogues` that it can stand for.

    Example:
        >>> ribolex.atlas_list().filter(protein="QKI")["experiment"].to_list()
        ['QKI_HepG2', 'QKI_K562']
    """
    with running(request), optional_output(request.output, request.inputs) as stream:
        if (atlas := open_atlas(request.file or request.atlas)) is None:
            raise UsageError("There is no atlas to list. Leave out --atlas none.")
        table = _listing(atlas)
        if stream:
            stream.write(format_tsv(table).encode())
    return table


@command(AtlasBuild)
def atlas_build(request: AtlasBuild) -> pl.DataFrame:
    """Train one network on many experiments, and write the atlas that `--atlas` takes.

    Returns:
        What `atlas_list` gives for the new atlas.
    """
    if request.output is None:
        raise UsageError("An atlas is a file. Give its name as output.")
    source = as_source(request.manifest, "manifest")
    rows = None if is_site_table(source) else read_manifest(source)
    inputs = [*request.inputs, *(each for row in rows or () for each in _peak_files(row, source))]
    with running(request), optional_output(request.output, inputs) as stream:
        assert stream
        earlier = Atlas.load(request.network) if request.network else None
        in_vitro = InVitro.read(request.in_vitro) if request.in_vitro else None
        sites = TrainingSites.of(
            read_site_table(source, WINDOW) if rows is None else _peak_sites(rows, source, request)
        )
        sites = sites.take(~np.isin(sites.chroms, _held_out(sites, request)))
        log.info(f"{len(sites):,} sites of {len(sites.names):,} experiments.")
        seed = request.run.seed
        if earlier:
            check_trained_on(earlier, sites, request.network)
            members = earlier.members
        else:
            members = train_members(
                sites, epochs=request.epochs, seed=seed, device=request.run.device
            )
        atlas = complete_atlas(
            sites, members, in_vitro, seed=seed, anchor=request.anchor, credit=request.credit
        )
        stream.write(atlas.to_bytes())
    return _listing(atlas)


def _listing(atlas: Atlas) -> pl.DataFrame:
    types = {"auroc": pl.Float64, "aupr": pl.Float64, "in_vitro": pl.String}
    table = pl.DataFrame(atlas.experiments, schema_overrides=types)
    binders, found = AtlasPanel(atlas).binders, motifs_of(atlas.words, atlas.names)
    motifs = [own.consensus if own else b.motif for own, b in zip(found, binders, strict=True)]
    notes = binder_table(binders)["trust", "in_vitro", "paralogues"]
    median = np.nanmedian(table["auroc"].to_numpy())
    summary = f"{len(table):,} experiments, with a median held-out AUROC of {median:.3f}."
    log.info("%s", f"{summary} {atlas.credit}".strip())
    return table.select(
        pl.col("name").alias("experiment"),
        *("protein", "sites", pl.Series("motif", motifs, pl.String)),
        *("auroc", "aupr", *notes),
    )


def _peak_files(row: Row, manifest: Source) -> list[Source]:
    if not row.name or "positives" not in row.cells:
        cause = "a row needs a name, and a file of peaks under positives."
        raise InputError.at(manifest, row.line, cause)
    return [Source(path) for path in cell_paths(row.cells["positives"], manifest.path.parent)]


def _peak_sites(rows: list[Row], source: Source, request: AtlasBuild) -> pl.DataFrame:
    if request.genome is None:
        raise UsageError(f"{source} lists peaks. Pass the genome that they lie on as --genome.")
    check_experiment_count(len(rows))
    known = {"positives", "protein", *_ROW_OPTIONS}
    if notes := sorted({column for row in rows for column in row.cells} - known):
        log.warning("%s: ignoring the columns %s.", source, ", ".join(notes))
    where = ReferenceSettings.of(genome=request.genome, annotation=request.annotation)
    reference, tables, count = open_reference(where, keep=True), [], 0
    for row in track(rows, "Cutting windows"):
        try:
            tables.append(_row_sites(row, _peak_files(row, source), reference, request.anchor))
        except RibolexError as error:
            raise InputError.at(source, row.line, str(error)) from None
        if (count := count + len(tables[-1])) > MOST_SITES:
            cause = f"the rows so far are over the limit of {MOST_SITES:,} sites."
            raise InputError.at(source, row.line, f"{cause} {FEWER_SITES}")
    return pl.concat(tables)


def _row_sites(row: Row, files: list[Source], reference: Reference, anchor: str) -> pl.DataFrame:
    own: dict[str, Any] = {name: row.cells[name] for name in _ROW_OPTIONS if name in row.cells}
    own.setdefault("anchor", anchor)
    settings = PeakSettings.of(window=WINDOW, **own)
    records = peak_windows(files, reference, settings).records
    skipped = "".join(f"; {count:,} skipped: {why}" for why, count in records.ledger.reasons())
    log.info(
        "%s", f"{row.name}: {len(records):,} sites, {records.ledger.merged:,} merged{skipped}."
    )
    loci = records.sequences.loci
    return pl.DataFrame(
        {
            "chrom": loci.chroms.tolist(),
            "position": loci.extents[0] + WINDOW // 2,
            "strand": loci.strands,
            "sequence": records.sequences.strings(),
        }
    ).with_columns(experiment=pl.lit(row.name), protein=pl.lit(row.cells.get("protein"), pl.String))


def _held_out(sites: TrainingSites, request: AtlasBuild) -> list[int]:
    """A misspelt chromosome is an error, or a test set would be trained on unnoticed."""
    numbers = {chromosome_key(name): number for number, name in enumerate(sites.chrom_names)}
    if unknown := [name for name in request.hold_out if chromosome_key(name) not in numbers]:
        raise UsageError(
            f"--hold-out names {unknown[0]}, but the sites lie on {some_names(sites.chrom_names)}."
        )
    return [numbers[chromosome_key(name)] for name in request.hold_out]
