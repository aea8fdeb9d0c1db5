"""`atlas list` and `atlas build`."""

from pathlib import Path

import numpy as np
import polars as pl

from ribolex.api.commands import AtlasBuild, AtlasList
from ribolex.api.running import command, running
from ribolex.core.axis import chromosome_key
from ribolex.core.errors import InputError, RibolexError, UsageError
from ribolex.core.progress import log, track
from ribolex.genome.reference import Reference, open_reference, some_names
from ribolex.genome.windows import peak_windows
from ribolex.inference.atlas.building import check_trained_on, complete_atlas, train_members
from ribolex.inference.panels import AtlasPanel
from ribolex.io.frames import as_source
from ribolex.io.manifest import Row, cell_paths, read_manifest
from ribolex.io.output import optional_output
from ribolex.io.site_table import is_site_table, read_site_table
from ribolex.io.text import Source
from ribolex.io.tsv import format_tsv
from ribolex.models.atlas.atlas import Atlas, open_atlas
from ribolex.models.atlas.sites import WINDOW, TrainingSites
from ribolex.models.atlas.words import motifs_of
from ribolex.options.base import option_fields
from ribolex.options.study import PeakFilters, PeakSettings, ReferenceSettings

__all__ = ["atlas_build", "atlas_list"]


@command(AtlasList)
def atlas_list(request: AtlasList) -> pl.DataFrame:
    """List an atlas's experiments.

    Returns:
        A row for each: `experiment`, `protein`, its training `sites`, its `motif`, its held-out
        `auroc` and `aupr` against other proteins' sites, and what to `trust` it for.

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
    with running(request), optional_output(request.output, request.inputs) as stream:
        assert stream
        earlier = Atlas.load(request.network) if request.network else None
        source = as_source(request.manifest, "manifest")
        if is_site_table(source):
            table = read_site_table(source, WINDOW)
        else:
            table = _manifest_sites(source, request)
        sites = TrainingSites.of(table)
        sites = sites.take(~np.isin(sites.chroms, _held_out(sites, request)))
        del table
        log.info(f"{len(sites):,} sites of {len(sites.names):,} experiments.")
        if earlier:
            check_trained_on(earlier, sites, request.network)
            members = earlier.members
        else:
            members = train_members(
                sites, epochs=request.epochs, seed=request.seed, device=request.device
            )
        atlas = complete_atlas(
            sites, members, seed=request.seed, anchor=request.anchor, credit=request.credit
        )
        stream.write(atlas.to_bytes())
    return _listing(atlas)


def _listing(atlas: Atlas) -> pl.DataFrame:
    motifs, binders = motifs_of(atlas.words, atlas.names), AtlasPanel(atlas).binders
    rows = [
        (
            each.name,
            each.protein,
            each.sites,
            motif and motif.consensus,
            each.auroc,
            each.aupr,
            binder.trust.value,
        )
        for each, motif, binder in zip(atlas.experiments, motifs, binders, strict=True)
    ]
    if aurocs := [each.auroc for each in atlas.experiments if each.auroc is not None]:
        summary = (
            f"{len(rows):,} experiments, with a median held-out AUROC of {np.median(aurocs):.3f}."
        )
        log.info("%s", f"{summary} {atlas.credit}".strip())
    columns = ["experiment", "protein", "sites", "motif", "auroc", "aupr", "trust"]
    return pl.DataFrame(rows, columns, orient="row", infer_schema_length=None)


def _manifest_sites(source: Source, request: AtlasBuild) -> pl.DataFrame:
    rows = read_manifest(source)
    if request.genome is None:
        raise UsageError(f"{source} lists peaks. Pass the genome that they lie on as --genome.")
    known = {"positives", "protein", "anchor", *option_fields(PeakFilters)}
    if notes := sorted({column for row in rows for column in row.cells} - known):
        log.warning("%s: ignoring the columns %s.", source, ", ".join(notes))
    where = ReferenceSettings(genome=request.genome, annotation=request.annotation)
    reference, tables = open_reference(where, keep=True), []
    for row in track(rows, "Cutting windows"):
        try:
            tables.append(_row_sites(row, source.path.parent, reference, request.anchor))
        except RibolexError as error:
            raise InputError.at(source, row.line, str(error)) from None
    return pl.concat(tables)


def _row_sites(row: Row, home: Path, reference: Reference, anchor: str) -> pl.DataFrame:
    if not row.name or "positives" not in row.cells:
        raise InputError("a row needs a name, and a file of peaks under positives.")
    own = {
        name: cell
        for name, cell in row.cells.items()
        if name in ("anchor", *option_fields(PeakFilters))
    }
    settings = PeakSettings(**{"anchor": anchor, "window": WINDOW, **own})
    files = [Source(path) for path in cell_paths(row.cells["positives"], home)]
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
