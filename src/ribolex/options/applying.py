"""Settings of the commands that put a model or a motif to work."""

from collections.abc import Sequence
from dataclasses import dataclass

from ribolex.io.output import Destination
from ribolex.options.base import Settings, option


@dataclass(frozen=True, kw_only=True)
class ScanSettings(Settings):
    """Scanning"""

    control_rate: float = option(
        1.0,
        "report sites so strong that a kilobase of control sequence has at most this many",
        least=0,
        most=1000,
    )
    track: Destination | None = option(
        None,
        "also write a model's score of every nucleotide: NAME.bw or NAME.bedGraph gives "
        "NAME.plus.* and NAME.minus.*",
    )
    background: Sequence[float] = option(
        (),
        "for motifs: the frequencies of A, C, G and U in control sequence (default: equal)",
        least=0.001,
        most=100,
    )


@dataclass(frozen=True, kw_only=True)
class CompareSettings(Settings):
    """Comparing"""

    matches: int = option(5, "how many of each motif's best matches to list", least=1)
    aggregate: bool = option(
        False, "test each known motif against all the motifs at once, as Down et al. 2006 do"
    )
    random_sets: int = option(
        1000, "for --aggregate: how many random sets of matrices to draw", least=20, most=100_000
    )
    scaffold_weight: float = option(
        0.0, "for --aggregate: take only the scaffolds whose weight is above this"
    )


@dataclass(frozen=True, kw_only=True)
class VariantSettings(Settings):
    """Variants"""

    null_variants: int = option(
        2000,
        "how many random changes of each kind the p-values rest on; 0 for no p-values",
        least=0,
        most=1_000_000,
    )
    skipped: Destination | None = option(
        None, "write the rows that were not scored, and why, to this TSV"
    )
