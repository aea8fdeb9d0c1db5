"""`location` on 103 eCLIP experiments, and on random peaks in their genes."""

import numpy as np
from harness import data_folder, print_table
from ribolex.genome.location import find_piles
from ribolex.genome.random_places import Compartments, scatter

from ribolex.genome.peak_selection import Selection
from ribolex.genome.reference import open_reference
from ribolex.io.source import Source
from ribolex.options.study import PeakSettings, ReferenceSettings

SETS_PER_EXPERIMENT = 3


def main() -> None:
    folder, rng = data_folder() / "grch37", np.random.default_rng(0)
    files = ReferenceSettings.of(genome=folder / "genome.fa.gz", annotation=folder / "genes.gtf.gz")
    reference = open_reference(files)
    annotation = reference.require_annotation("This benchmark")
    experiments = {
        path.name.split("_")[0]: Selection([Source(path)], reference, PeakSettings()).windows.places
        for path in sorted((folder / "encode_hepg2").iterdir())
    }
    print_table(
        ("Protein", "Loci", "Landmark", "Offset", "Share", "Expected"),
        (
            (name, len(places), at.landmark, at.offset, f"{at.share:.0%}", f"{at.expected:.0%}")
            for name, places in experiments.items()
            if (at := find_piles(annotation, places).location)
        ),
    )

    regions = annotation.regions
    spreads = {
        "the same gene": Compartments(regions.stretches, regions.genes, 0 * regions.regions),
        "its exons or its introns": annotation.compartments.whole_exons,
        "the same kind of region": annotation.compartments,
        "the same region type": Compartments(regions.stretches, regions.genes, regions.regions),
    }
    rows = []
    for name, spread in spreads.items():
        found = [
            find_piles(annotation, moved).location is not None
            for places in experiments.values()
            for moved in scatter(spread, places, SETS_PER_EXPERIMENT, rng)
        ]
        rows.append((name, len(found), sum(found)))
    print_table(("Each peak moved within", "Sets", "With a location"), rows)


if __name__ == "__main__":
    main()
