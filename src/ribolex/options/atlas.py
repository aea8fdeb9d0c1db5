"""Options of the atlas, and of the commands that are built on it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from ribolex.io.text import PathLike, Source
from ribolex.options.base import Settings, option
from ribolex.options.study import ANCHORS

NO_ATLAS = "none"


@dataclass(frozen=True, kw_only=True)
class AtlasSettings(Settings):
    """Atlas"""

    atlas: PathLike | None = option(None, "another atlas than the packaged one, or none")

    def __post_init__(self) -> None:
        super().__post_init__()
        if str(self.atlas) == NO_ATLAS:  # It was read as a file's name, but is no input.
            object.__setattr__(self, "atlas", NO_ATLAS)


def names_atlas(given: object) -> bool:
    """Whether a model is given as `atlas` or `atlas:NAME`. A file of that name comes first."""
    if not isinstance(given, str | os.PathLike | Source):
        return False
    source = Source.of(given)
    is_file = any(path.is_file() for path in source.files())
    return str(source).partition(":")[0] == "atlas" and not is_file


@dataclass(frozen=True, kw_only=True)
class BuildSettings(Settings):
    """Building"""

    genome: PathLike | None = option(None, "for a manifest: the genome, as FASTA or 2bit")
    annotation: PathLike | Sequence[PathLike] | None = option(
        None, "genes as GTF or GFF3, for peaks without strands"
    )
    anchor: str = option("auto", "the point of a peak that is its site", choices=ANCHORS)
    hold_out: Sequence[str] = option((), "chromosomes to leave out altogether, as for a test")
    epochs: float = option(8.0, "how often each network passes over its sites", least=0, most=100)
    network: PathLike | None = option(
        None, "keep the networks of this atlas of the same sites, and work out the rest again"
    )
    credit: str = option("", "whom to credit for the data; reports show it")


@dataclass(frozen=True, kw_only=True)
class AnnotateSettings(Settings):
    """Annotating"""

    genes: Sequence[str] = option((), "names or identifiers of genes, in place of SEQUENCES")
    control_rate: float = option(
        1.0,
        "list sites so strong that a kilobase of other RNA has at most this many",
        least=0.001,
        most=10,
    )
