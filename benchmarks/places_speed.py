"""What profiles, targets and words add to `discover`, with their figures and files."""

import sys
from tempfile import TemporaryDirectory
from unittest.mock import patch

from harness import RIBOLEX, call, data_folder, print_machine, print_table, run
from ribolex.genome.random_places import Compartments
from ribolex.report.files import figure_files, result_files

import ribolex
from ribolex.genome.landmarks import find_landmarks
from ribolex.genome.windows import PeakWindows
from ribolex.inference.targets import find_places
from ribolex.report.motifs import words_part
from ribolex.report.page import Part, figures_in
from ribolex.report.places import places_part, targets_part


def measure(protein: str) -> tuple[str, float, float, str]:
    folder = data_folder() / "grch37"
    peaks = folder / "encode_hepg2" / f"{protein}_HepG2.bed.gz"
    genome, genes = folder / "genome.fa.gz", folder / "genes.gtf.gz"
    with patch("ribolex.inference.analysis.find_places", wraps=find_places) as watched:
        study = ribolex.discover(peaks, genome=genome, annotation=genes).study
    annotation = study.detail(PeakWindows).selection.reference.annotation

    def added() -> None:
        find_landmarks(annotation.transcripts)
        Compartments.of(annotation.regions)
        places = find_places(*watched.call_args.args, **watched.call_args.kwargs)
        part = Part.join(
            [
                places_part(places.profiles, study),
                targets_part(places, study),
                words_part(places.words, study),
            ]
        )
        result_files(part, None, ())
        figure_files(figures_in(part.sections), ())

    own = call(added, repeats=3).wall
    with TemporaryDirectory() as out:
        whole = run(
            *RIBOLEX, "discover", peaks, "--genome", genome, "--annotation", genes, "-o", out
        )
    return protein, whole.wall, own, f"{own / (whole.wall - own):.1%}"


if __name__ == "__main__":
    print_machine()
    columns = ("Protein", "discover (s)", "Profiles and tables (s)", "Added")
    print_table(columns, map(measure, sys.argv[1:] or ("RBFOX2", "U2AF2")))
