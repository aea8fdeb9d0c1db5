"""Random sequences with known words in them."""

from ribolex.core.sequences import Records, Sequences
from ribolex.core.study import Control, Study

GIVEN = Control("given", "the given controls", made_up=False)


def random_strings(rng, count, length=101, letters="ACGU"):
    return ["".join(row) for row in rng.choice(list(letters), (count, length))]


def plant(rng, strings, word, share=1.0):
    """Overwrite a random place of the first `share` of the strings; give the starts too."""
    planted, starts = list(strings), []
    for i in range(round(share * len(strings))):
        start = int(rng.integers(len(strings[i]) - len(word) + 1))
        planted[i] = strings[i][:start] + word + strings[i][start + len(word) :]
        starts.append(start)
    return planted, starts


def study_of(positives, controls, **options):
    sides = (Records(Sequences.from_strings(side, **options)) for side in (positives, controls))
    return Study.of(*sides, GIVEN)


def planted_study(rng, word="UGCAUG", count=400, share=0.8, length=101):
    positives, _ = plant(rng, random_strings(rng, count, length), word, share)
    return study_of(positives, random_strings(rng, count, length))


def write_fasta(path, strings, prefix="seq"):
    path.write_text("".join(f">{prefix}{i}\n{string}\n" for i, string in enumerate(strings)))
    return path
