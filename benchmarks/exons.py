"""The experiments of Down, Leong & Hubbard (2006), repeated with the `scaffolds` model.

`--figures` names an HTML file for the curves.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from harness import data_folder, main, print_table, read_tsv
from scipy.stats import spearmanr
lazy from plain_scaffolds import planted_gap, spacing_study
lazy from sklearn.linear_model import RidgeClassifierCV
lazy from sklearn.preprocessing import StandardScaler

import ribolex
from ribolex.core.arrays import offsets_of, owners, sum_pieces
from ribolex.core.kmers import kmer_codes, kmer_letters, kmer_text
from ribolex.core.metrics import Ranking, auroc
from ribolex.core.motif import Pwm
from ribolex.core.sequences import Records, Sequences
from ribolex.io.fasta import read_fasta
from ribolex.io.motifs import read_motifs
from ribolex.models.protocol import Fold
from ribolex.models.scaffolds.model import Scaffolds, pair_gc
from ribolex.motif_engine.compare import aggregate_test
from ribolex.options.models import ScaffoldsSettings
from ribolex.options.study import ControlSettings
from ribolex.plot.figure import Figure, line_chart
from ribolex.results.models import ModelTables
from ribolex.study.build import add_controls
from ribolex.study.controls.codons import neutralize
from ribolex.study.folds import group, holdout

HEXAMERS = [kmer_text(word, 6) for word in range(4**6)]
SENSITIVITIES = np.linspace(0.01, 1, 100)
rng = np.random.default_rng(0)
drawn: list[Figure] = []


def exon_file(name):
    return data_folder() / "exons" / name


def fit(study):
    return Scaffolds.fit(study, ScaffoldsSettings(), rng=rng, device="cpu")


def controlled(sequences, method, pool=None, **options):
    settings = ControlSettings.of(control_method=method, **options)
    return add_controls(Records(sequences), pool and Records(pool), settings, rng=rng)


def write_page(path):
    """The curves so far, as HTML."""
    if path:
        page = (f"<figure>{each.svg}<p>{each.caption}</p></figure>" for each in drawn)
        path.write_text("<!doctype html><meta charset='utf-8'>" + "".join(page))


def precisions(labels, scores):
    """The precision at each of `SENSITIVITIES`, at even odds."""
    weights = 1 / np.where(labels, labels.sum(), (~labels).sum())
    return np.interp(SENSITIVITIES, *Ranking(labels, scores).curves(weights)[1:])


def keep_curves(caption, scored, replicates=None):
    """Keep precision against sensitivity for each named pair of labels and scores.

    A name with `replicates` gets their mean instead, in a band of one standard deviation.
    """
    table, bands = {name: precisions(*pair) for name, pair in scored.items()}, {}
    for name, pairs in (replicates or {}).items():
        curves = np.array([precisions(*pair) for pair in pairs])
        mean, deviation = curves.mean(axis=0), curves.std(axis=0, ddof=1)
        low, high = bands[name] = f"{name} - SD", f"{name} + SD"
        table |= {name: mean, low: mean - deviation, high: mean + deviation}
    axes = {"x_label": "Sensitivity", "y_label": "Precision", "x_range": (0, 1), "y_range": (0, 1)}
    frame = pl.DataFrame({"sensitivity": SENSITIVITIES, **table})
    drawn.append(line_chart(caption, frame, caption=caption, bands=bands, width=11, **axes))


def cycles(*, figures: Path | None = None) -> None:
    """Figure 1: identity to the source against cycles, in exons of about 100 codons."""
    exons = read_fasta(exon_file("internal_coding.fa.gz"))
    exons = exons.take((exons.lengths > 270) & (exons.lengths <= 300))
    identities = neutralize(exons, ControlSettings.of(gc_strata=1), rng=rng).identities
    steps = np.round(np.arange(len(identities)) * exons.lengths.mean() / 3).astype(int)
    table = pl.DataFrame({"cycles": steps, "identity": 100 * identities})
    caption = f"Figure 1: {len(exons)} exons"
    print_table([f"{caption}, cycles", "Identity (%)"], table.rows())
    drawn.append(
        line_chart(caption, table, caption=caption, x_label="Cycles", y_label="Identity (%)")
    )
    write_page(figures)


def discover(*, seeds: int = 3) -> None:
    """`discover` on all the exons."""

    def row(seed):
        exons = exon_file("internal_coding.fa.gz")
        result = ribolex.discover(exons, control_method="neutral", model="scaffolds", seed=seed)
        counts = result.summary["scaffolds"]
        return seed, result.summary["heldout"]["auroc"], *counts.values()

    columns = ["Seed", "Held-out AUROC", "Scaffolds", "Positive", "At the ends"]
    print_table(columns, map(row, range(seeds)))


def planted(*, seeds: int = 20) -> None:
    """A planted pair of words with a spacing. It needs no data."""

    def row(count, length):
        areas, gaps = [], []
        for _ in range(seeds):
            model, unseen = fit(spacing_study(rng, count, length)), spacing_study(rng, 1000, length)
            scores = model.score(unseen.sequences)
            explanation = Scaffolds.explain([Fold(model, unseen, scores)], signal=True, rng=rng)
            listed = json.loads(str(ModelTables(explanation).scaffold_json))
            gaps.append(planted_gap(listed["scaffolds"][0]["motifs"]))
            areas.append(auroc(unseen.labels, scores))
        found = sum(5 <= gap <= 12 for gap in gaps)
        return count, length, f"{found} of {seeds}", float(np.mean(areas)), min(areas)

    columns = ["Positives", "Length", "Strongest is the pair", "Mean AUROC", "Lowest"]
    print_table(columns, map(row, (200, 1000, 1000), (101, 101, 200)))


def kmer_shares(sequences, k=5):
    cells = owners(sequences.offsets) * (4**k + 1) + kmer_codes(sequences, k)
    counts = np.bincount(cells, minlength=len(sequences) * (4**k + 1)).reshape(len(sequences), -1)
    return (counts[:, :-1] / sequences.lengths[:, None]).astype(np.float32)


def kmer_regression(training, test):
    """Held-out AUROC of ridge regression on 5-mers, its penalty chosen within the training set."""
    scaler = StandardScaler()
    ridge = RidgeClassifierCV(np.geomspace(30, 30_000, 7), cv=2, scoring="roc_auc")
    ridge.fit(scaler.fit_transform(kmer_shares(training.sequences)), training.labels)
    return auroc(
        test.labels, ridge.decision_function(scaler.transform(kmer_shares(test.sequences)))
    )


def figure_4(exons, unseen_genes):
    """Train each of the paper's models. Returns them, and the default's two sides."""
    high = exons.gc_content() > np.median(exons.gc_content())
    studies = {
        "neutral": lambda: controlled(exons, "neutral"),
        "neutral, pooled": lambda: controlled(exons, "neutral", gc_strata=1),
        "high GC, pooled": lambda: controlled(exons.take(high), "neutral", gc_strata=1),
        "low GC, pooled": lambda: controlled(exons.take(~high), "neutral", gc_strata=1),
        "high GC": lambda: controlled(exons.take(high), "neutral"),
        "low GC": lambda: controlled(exons.take(~high), "neutral"),
        "dicodon": lambda: controlled(exons, "dicodon"),
    }
    models, sides, scored, rows = {}, {}, {}, []
    for name, make in studies.items():
        study = make()
        unseen = np.array([gene in unseen_genes for gene in study.sequences.genes])
        training, test = sides[name] = group(study.take(~unseen)), study.take(unseen)
        model = models[name] = fit(training)
        scored[name] = test.labels, model.score(test.sequences)
        _, sensitivity, precision = Ranking(*scored[name]).curves()
        free = auroc(test.labels, model.score(test.sequences, centred=False))
        weights = model.weighted.weights
        counts = f"{(weights > 0).sum()} + {(weights < 0).sum()}"
        reached = np.interp([0.1, 0.5], sensitivity, precision).tolist()
        rows.append(
            (name, counts, auroc(*scored[name]), free, kmer_regression(training, test), *reached)
        )
    columns = [
        "Controls",
        "Scaffolds (positive + negative)",
        "AUROC",
        "Less the ends",
        "5-mer ridge",
    ]
    print_table([*columns, "Precision at sensitivity 0.1", "At 0.5"], rows)
    keep_curves("Figure 4: unseen exons against their rewrites", scored)
    (labels, scores), gc = scored["neutral"], pair_gc(sides["neutral"][1])
    halves = [
        auroc(labels[half], scores[half]) for half in (gc > np.median(gc), gc <= np.median(gc))
    ]
    print("\nThe default model at high and at low GC: {:.3f} and {:.3f}".format(*halves))
    return {name: models[name] for name in ("neutral", "neutral, pooled", "dicodon")}, *sides[
        "neutral"
    ]


def middles(sequences, length):
    records = np.flatnonzero(sequences.lengths >= length)
    starts = (sequences.lengths[records] - length) // 2
    return sequences.cut(records, starts, starts + length)


def separations(caption, studies, models):
    """Each model's AUROC in each study. These are pieces, so scaffolds at the ends are left out."""
    scored = {
        model_name: {
            name: (study.labels, model.score(study.sequences, centred=False))
            for name, study in studies.items()
        }
        for model_name, model in models.items()
    }
    replicates = {}
    if "intergenic" in studies:  # As in the paper, it is four independent sets.
        (labels, scores), sets = scored["neutral"]["intergenic"], studies["intergenic"].pairs % 4
        replicates["intergenic"] = [(labels[sets == n], scores[sets == n]) for n in range(4)]
    keep_curves(caption, scored["neutral"], replicates)
    rows = (
        (name, int(study.labels.sum()), *(auroc(*each[name]) for each in scored.values()))
        for name, study in studies.items()
    )
    print_table([caption, "Positives", *models], rows)
    for name, pairs in replicates.items():
        areas = [auroc(*pair) for pair in pairs]
        print(f"\n{name}, in {len(areas)} sets: {np.mean(areas):.3f} ± {np.std(areas, ddof=1):.3f}")


def figures_5_and_6(models, training, test):
    seen = set(training.sequences.genes)

    def unseen(name):
        sequences = read_fasta(exon_file(f"{name}.fa.gz"))
        return sequences.take(np.array([gene not in seen for gene in sequences.genes]))

    exons = {"UTR exons": unseen("utr_exon_100"), "lncRNA exons": unseen("lncrna_exon_100")}
    introns = unseen("intron_200")
    sets = {"coding exons": middles(test.positives, 100), **exons, "introns": introns}
    sets["intergenic"] = unseen("intergenic_200")
    shuffled = {name: controlled(each, "segment") for name, each in sets.items()}
    separations("Figure 5: against segment shuffles", shuffled, models)
    studies = {}
    for name in ("coding exons", *exons):
        studies[name] = controlled(sets[name], None, middles(introns, 100))
        studies[f"{name}, GC matched"] = controlled(sets[name], "gc", introns)
    separations("Figure 6: against introns", studies, models)


def words(name):
    lines = exon_file(f"words/{name}.txt").read_text().replace("T", "U").split()
    return [line for line in lines if not line.startswith("#")]


def known_motifs():
    lists = {"RESCUE-ESE": "rescue_ese_238", "INT3": "int3", "FAS-hex3": "fas_hex3"}
    lists = {name: words(file) for name, file in lists.items()}
    lists["random hexamers"] = rng.choice(HEXAMERS, 500, replace=False).tolist()
    known = {
        name: [Pwm(word, np.eye(4)[Sequences.from_strings([word]).codes]) for word in listed]
        for name, listed in lists.items()
    }
    library = read_motifs(data_folder() / "motifs" / "ray2013.meme")
    known["SR proteins"] = [motif for motif in library if motif.alias.startswith("SRSF")]
    known["other proteins"] = [motif for motif in library if not motif.alias.startswith("SRSF")]
    return known


def aggregate_tests(weighted):
    signed = zip(weighted.scaffolds, np.sign(weighted.weights), strict=True)
    parts = [(sign, part) for each, sign in signed if not each.place for part in each.parts]
    sides = [[Pwm("", part.matrix) for sign, part in parts if sign == own] for own in (1, -1)]
    for name, known in known_motifs().items():
        tests = [aggregate_test(side, known, random_sets=1000, rng=rng) for side in sides]
        shares = (f"{(test.known['p'] < 0.05).mean():.0%}" for test in tests)
        novel = f"{tests[0].novel_share:.0%} ({tests[0].chance_novel_share:.0%})"
        yield name, len(known), *shares, novel


def hexamer_effects(model, hosts):
    """The mean score of each hexamer, put in the middle of each of some sequences."""
    letters = np.tile(hosts.codes.reshape(len(hosts), -1), (4**6, 1, 1))
    middle = letters.shape[2] // 2
    letters[:, :, middle - 3 : middle + 3] = kmer_letters(np.arange(4**6), 6)[:, None]
    holding = Sequences.pack(letters.ravel(), offsets_of(np.tile(hosts.lengths, 4**6)))
    return model.score(holding, centred=False).reshape(4**6, -1).mean(axis=1)


def summed(table):
    """A function that adds up a table of hexamers over each sequence."""
    return lambda each: sum_pieces(np.append(table, 0)[kmer_codes(each, 6)], each.offsets)


def assay_agreement(total):
    """Spearman's correlation of each assay with the change in a sequence's `total`."""
    for file, column in (("mapsy", "log2_vivo_ratio"), ("ke2018_wt1_saturation", "LEIsc")):
        table = read_tsv(f"exons/assays/{file}.tsv.gz").drop_nulls(column)
        before, after = (
            total(Sequences.from_strings(table[key])) for key in ("wt_exon", "mut_exon")
        )
        yield float(spearmanr(after - before, table[column]).statistic)


def agreement(models, training, test):
    enhancers = np.isin(HEXAMERS, words("int3"))
    silencers = np.isin(HEXAMERS, words("fas_hex3"))

    def row(name, effects, total):
        return name, auroc(enhancers, effects), auroc(silencers, -effects), *assay_agreement(total)

    hosts = middles(test.controls, 100)
    hosts = hosts.take(rng.choice(len(hosts), 40, replace=False))
    for name, model in models.items():
        unbiased = Scaffolds(replace(model.weighted, bias=0.0), model.typical_length)
        yield row(
            f"scaffolds, {name}",
            hexamer_effects(model, hosts),
            lambda each, model=unbiased: model.score(each, centred=False) * each.lengths,
        )
    real, rewritten = (
        np.bincount(kmer_codes(side, 6))[: 4**6] + 1
        for side in (training.positives, training.controls)
    )
    enrichment = np.log(real / rewritten)
    yield row("hexamer enrichment, neutral", enrichment, summed(enrichment))
    measured = np.loadtxt(exon_file("words/ke2011_ESRseq_4096.tsv"), usecols=1)
    yield row("ESRseq (measured)", measured, summed(measured))


def paper(*, figures: Path | None = None) -> None:
    """Figures 4 to 6 and the comparisons with known motifs, with a fifth of the genes held out."""
    exons = read_fasta(exon_file("internal_coding.fa.gz"))
    grouped = group(controlled(exons, "neutral"))
    unseen_genes = set(grouped.sequences.genes[holdout(grouped, 0.2, rng=rng)])
    models, training, test = figure_4(exons, unseen_genes)
    figures_5_and_6(models, training, test)
    columns = ["Known motifs", "Count", "p < 0.05, positive scaffolds", "Negative scaffolds"]
    print_table([*columns, "Novel (by chance)"], aggregate_tests(models["neutral"].weighted))
    columns = ["Score", "INT3 AUROC", "FAS-hex3 AUROC", "MaPSy", "WT1"]
    print_table(columns, agreement(models, training, test))
    write_page(figures)


if __name__ == "__main__":
    main(__doc__, cycles, discover, paper, planted)
