"""A model whose every answer is known, and a small genome to apply it to."""

from dataclasses import dataclass

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.inference.predictor import Recipe, TrainedModel
from ribolex.inference.sites import Calibration
from ribolex.models.protocol import Model


def opposite(dna):
    return dna[::-1].translate(str.maketrans("ACGT", "TGCA"))


def random_dna(rng, length):
    return "".join(rng.choice(list("ACGT"), length))


@dataclass(frozen=True)
class WordModel(Model):
    """A position scores the letters of `word` that match when the word is centred on it."""

    word: str
    alphabet = RNA
    reach = 4
    min_length = 9
    fit = to_arrays = from_arrays = None

    def _matches(self, codes):
        padded = np.pad(codes, len(self.word) // 2, constant_values=4)
        letters = enumerate(RNA.encode(self.word))
        return sum(padded[i : i + len(codes)] == code for i, code in letters)

    def score_positions(self, sequences):
        return np.concatenate([self._matches(sequences[i]) for i in range(len(sequences))])

    def score(self, sequences, *, centred=True):
        assert not centred
        return np.array([(4.0 ** self._matches(sequences[i])).sum() for i in range(len(sequences))])


def word_predictor(word="TACTAACGG", space="genomic"):
    """Only whole matches are sites at the default rate. A looser rate lets in the rest."""
    calibration = Calibration(np.array([4, len(word) - 1.0]), np.array([500, 50, 0.01]))
    background = np.random.default_rng(1).integers(4, size=20_000).astype(np.uint8)
    recipe = Recipe(window=41, space=space)
    return TrainedModel("word", [WordModel(word)], calibration, background, recipe)


def write_reference(folder, chromosomes, transcripts):
    """`transcripts` are (gene, chromosome, strand, exons), with exons as in BED."""
    genome, annotation = folder / "genome.fa", folder / "genes.gtf"
    genome.write_text("".join(f">{name}\n{dna}\n" for name, dna in chromosomes.items()))
    annotation.write_text(
        "".join(
            f"{chrom}\tx\texon\t{start + 1}\t{end}\t.\t{strand}\t.\t"
            f'gene_id "{gene}"; transcript_id "t{number}";\n'
            for number, (gene, chrom, strand, exons) in enumerate(transcripts)
            for start, end in exons
        )
    )
    return {"genome": genome, "annotation": annotation}
