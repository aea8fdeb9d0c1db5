"""A motif that a study found: its figures, and where its sites lie."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Floats
from ribolex.core.loci import Region
from ribolex.core.motif import Pwm
from ribolex.core.study import Study
from ribolex.motif_engine.compare import Match
from ribolex.motif_engine.context import Context
from ribolex.motif_engine.flags import Flag
from ribolex.motif_engine.pooling import Evidence
from ribolex.motif_engine.refine import Profile
from ribolex.motif_engine.structure import Structure
from ribolex.options.motifs import NARROWEST

CENTRE = "centre"
NEAR = 15


@dataclass(frozen=True, eq=False)
class FoundMotif:
    """A significant motif. Each figure is from records that had no part in finding it."""

    motif: Pwm
    z: float
    stratified_z: float
    """`z` among records of like composition."""
    log10_pvalue: float
    flags: tuple[Flag, ...]
    profile: Profile
    context: Context
    evidence: Evidence
    """Of the listed records only."""
    matches: Sequence[Match] = ()
    """The closest motifs of the `--known` library."""
    structure: Structure | None = None
    """None unless its sites were folded."""

    @property
    def rank_key(self) -> tuple[bool, bool, float]:
        """Unflagged motifs lead, then mere composition, which a protein may yet prefer.

        Within each kind, a motif should be both enriched, and enriched beyond composition.
        """
        artefact = any(flag != Flag.COMPOSITION for flag in self.flags)
        return artefact, bool(self.flags), -self.z * max(self.stratified_z, self.z / 10)

    @property
    def tested(self) -> int:
        """The positives of the folds whose search found the motif."""
        return int(self.evidence.labels.sum())

    @property
    def share(self) -> float:
        """The share of the positives that hold a site."""
        return self.evidence.share(True)

    @property
    def control_share(self) -> float:
        return self.evidence.share(False)

    @property
    def enrichment(self) -> float:
        """`share` over `control_share`, as if half a control held a site where none does."""
        return self.share / max(self.control_share, 0.5 / max((~self.evidence.labels).sum(), 1))

    @property
    def explained(self) -> float:
        """The share of the positives that hold a site for a reason other than chance."""
        return max(self.evidence.surplus, 0) / max(1 - self.control_share, 1e-9)

    @property
    def word(self) -> str:
        """The consensus, less end letters that allow three or four nucleotides."""
        consensus = self.motif.consensus
        firm = consensus.strip("BDHVN") if self.motif.alphabet == RNA else consensus
        return firm if len(firm) >= NARROWEST else consensus

    def offsets(self, study: Study, *, label: bool = True) -> dict[str, Floats]:
        """From the record's centre, and from each anchor of a peak, to the middle of each site."""
        sites = self.evidence.take(self.evidence.hits & (self.evidence.labels == label))
        middles = sites.starts + (self.motif.width - 1) / 2
        origins: dict[str, Floats] = {CENTRE: (study.sequences.lengths[sites.records] - 1) / 2}
        origins |= {name: each[sites.records] for name, each in study.anchors.items()}
        offsets = {name: (middles - each)[np.isfinite(each)] for name, each in origins.items()}
        return {name: each for name, each in offsets.items() if each.size}

    def region_shares(self, study: Study) -> dict[Region, tuple[float, float]]:
        """Each region's share of the positives with a site, and of all; commonest first."""
        positives = self.evidence.take(self.evidence.labels)
        regions = study.sequences.regions[positives.records]
        with_site, every = (
            np.bincount(each[each >= 0], minlength=len(Region)) / max((each >= 0).sum(), 1)
            for each in (regions[positives.hits], regions)
        )
        ranked = [Region(int(r)) for r in np.argsort(-with_site, kind="stable") if every[r]]
        return {region: (float(with_site[region]), float(every[region])) for region in ranked}


def near_share(offsets: Floats) -> float:
    return float(np.mean(np.abs(offsets) <= NEAR))
