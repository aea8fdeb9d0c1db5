"""Internal coding exons with their frames."""

from dataclasses import replace

import numpy as np

from ribolex.core.arrays import Ints
from ribolex.core.axis import chromosome_of
from ribolex.core.errors import InputError
from ribolex.core.genetic_code import has_stop
from ribolex.core.intervals import Chains
from ribolex.core.loci import Region
from ribolex.core.records import Ledger, Records, Skip
from ribolex.genome.placement import Windows
from ribolex.genome.reference import Reference, some_names
from ribolex.genome.transcripts import Transcripts
from ribolex.genome.windows import MOSTLY_UNKNOWN, NO_CHROMOSOME, PAST_END, first_faults, runs_off
from ribolex.options.study import ControlSettings


def coding_exons(reference: Reference, settings: ControlSettings) -> Records:
    """Each exon that is wholly coding and neither first nor last, once, in the file's order."""
    with reference.opening():
        annotation = reference.require_annotation("--coding-exons")
        axis = annotation.transcripts.axis
        exons, lines = _internal_coding(annotation.transcripts)
        lengths = exons.chains.blocks.lengths
        faults = {
            "shorter than --min-exon-length": lengths < settings.min_exon_length,
            "longer than --max-exon-length": lengths > settings.max_exon_length,
            "no reading frame": exons.phases < 0,
        }
        wanted = first_faults(faults) == ""
        if not wanted.any():
            raise InputError(
                f"{annotation.source}: none of its {len(exons):,} internal coding exons has a "
                f"frame and {settings.min_exon_length} to {settings.max_exon_length} nt."
            )
        codes = reference.cut(axis, exons.chains[wanted])
    ends = reference.lengths_on(axis)
    faults[NO_CHROMOSOME] = ends[chromosome_of(exons.places)] < 0
    faults[PAST_END] = runs_off(exons.chains, ends)
    reasons = first_faults(faults)
    lost = reasons != ""
    if lost.all():
        raise InputError(
            f"{annotation.source}: no exon lies within {reference.genome}. The annotation has "
            f"{some_names(axis.names)}; the genome has {some_names(reference.lengths)}."
        )
    names = axis.loci(exons.chains[lost]).describe()
    skipped = list(map(Skip, names, lines[lost].tolist(), reasons[lost]))
    codes = codes[np.repeat(~lost[wanted], lengths[wanted])]
    sequences = replace(exons[~lost].sequences(codes, axis, annotation), lines=lines[~lost])
    records = Records(sequences, Ledger(str(annotation.source), skipped=skipped))
    advice = "Are genome and annotation of one assembly, and is --genetic-code right?"
    unknown = 2 * sequences.known_lengths < sequences.lengths
    records = records.skip_unusable(unknown, MOSTLY_UNKNOWN, advice)
    stops = has_stop(records.sequences, settings.genetic_code)
    return records.skip_unusable(stops, "a stop codon in frame", advice)


def _internal_coding(transcripts: Transcripts) -> tuple[Windows, Ints]:
    """The distinct exons, each in the frame of its first transcript, and their lines."""
    exons, owners = transcripts.exons.blocks, transcripts.exons.owners
    starts, ends = exons.passed[:-1], exons.passed[1:]
    whole, coding = transcripts.exons.ranks[owners], transcripts.sense_codons[owners]
    internal = (whole.starts < starts) & (ends < whole.ends)
    chosen = np.flatnonzero(internal & (coding.starts <= starts) & (ends <= coding.ends))
    _, firsts = np.unique(np.array(exons[chosen].sides), axis=1, return_index=True)
    chosen = chosen[firsts]
    chosen = chosen[np.argsort(transcripts.exon_lines[chosen], kind="stable")]
    windows = Windows(
        Chains.single(exons[chosen]),
        places=exons.starts[chosen],
        regions=np.full(len(chosen), Region.CDS, np.int8),
        genes=transcripts.genes[owners[chosen]],
        phases=transcripts.phases_at(owners[chosen], starts[chosen]),
    )
    return windows, transcripts.exon_lines[chosen]
