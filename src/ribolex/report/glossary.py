"""The terms that a page explains, each beside its first use."""

import re
from typing import NamedTuple

from ribolex.genome.regions import PROXIMAL_REACH, SPLICE_SITE_REACH


class Term(NamedTuple):
    """`pattern` finds a use of the term, which is then explained as "`name` `meaning`"."""

    name: str
    pattern: str
    meaning: str


TERMS = (
    Term(
        "IUPAC letters",
        r"\b(?-i:(?=[ACGU]*[RYSWKMBDHVN])(?=\w*[ACGU]\w*[ACGU])[ACGURYSWKMBDHVN]{4,})\b",
        "stand for a choice of nucleotides: R is A or G, Y is C or U, S is C or G, W is A or U, "
        "K is G or U, M is A or C, B is not A, D is not C, H is not G, V is not U, and N is any.",
    ),
    Term(
        "A logo",
        r"\blogos?\b|\bbits\b",
        "draws each letter as tall as it is common at its position. The taller a stack, in bits, "
        "the more that position matters.",
    ),
    Term(
        "Controls",
        r"\bcontrols\b",
        "are the sequences that yours are compared with, to find motifs and to train a model.",
    ),
    Term(
        "Held-out",
        r"\bheld[- ]out\b",
        "sequences took no part in fitting the model or choosing the motif that is tested on them.",
    ),
    Term(
        "A fold",
        r"(?<![-\w])folds?\b(?! (change|enrich))",
        "is one of the parts into which the sequences are divided, so that each can be held out "
        "in turn.",
    ),
    Term(
        "The locator",
        r"\blocator\b",
        "is the default model: a small neural network that scores a sequence, with a scanner that "
        "says where in it the sites are.",
    ),
    Term(
        "AUROC",
        r"\bAUROC\b",
        "is how often a bound sequence outscores a control: 0.5 is chance, and 1 is perfect.",
    ),
    Term(
        "AUPR",
        r"\bAUPR\b",
        "is the area under the curve of precision against sensitivity: 1 is perfect, and chance is "
        "the share of sequences that are bound.",
    ),
    Term(
        "Precision",
        r"\bprecision\b",
        "is the share of the sequences called bound that really are. Sensitivity, or recall, is "
        "the share of the bound sequences that are called.",
    ),
    Term(
        "Enrichment",
        r"\benrichments?\b",
        "is how many times more frequent something is in your sequences than in what they are "
        "compared with. No difference is 1, or 0 on a log₂ scale.",
    ),
    Term(
        "An E-value",
        r"\bE\Wvalues?\b",
        "is how many motifs this strong the search would be expected to find by chance.",
    ),
    Term(
        "q",
        r"(?<![\w:])(?-i:q)(?![\w:])|\bFDR\b",
        "or FDR is the false discovery rate: the share of results at least this strong that are "
        "expected to be chance.",
    ),
    Term(
        "z",
        r"(?<![\w:.])(?-i:z)(?![\w:])",
        "is a difference in units of its standard error. In one test, chance seldom passes 3.",
    ),
    Term(
        "The family-wise error rate",
        r"\bfamily-wise\b",
        "is the chance that data with no signal would give even one finding.",
    ),
    Term(
        "The control rate",
        r"\bcontrol[ _]rates?\b",
        "of a site is how many sites at least as strong occur in a kilobase of control sequence. "
        "The lower it is, the less likely the site is to be chance.",
    ),
    Term(
        "Log-odds",
        r"\blog-odds\b",
        "are the logarithm of how much likelier bound is than unbound. Zero is even odds.",
    ),
    Term(
        "Merged",
        r"\bmerged\b(?!, which)",
        "peaks overlap or lie close together on one strand, and merged sequences are near-copies. "
        "Each such group counts once.",
    ),
    Term(
        "The anchor",
        r"\banchor(s|ed)?\b",
        "is the nucleotide of a peak that is taken as its binding site, such as its 5′ end or its "
        "summit. The sequence that is studied is centred on it.",
    ),
    Term(
        "A crosslink",
        r"\bcrosslinks?\b",
        "is a nucleotide at which UV light joined the RNA to the protein. In eCLIP and iCLIP, most "
        "cDNAs stop just before it.",
    ),
    Term(
        "Region types",
        r"\bregion types?\b|\b(proximal|distal) intron|\bnoncoding exon|\bmiRNA-proximal",
        f"are the parts of genes. An intron's outer {SPLICE_SITE_REACH} nt are its splice site "
        f"regions; it is proximal up to {PROXIMAL_REACH} nt from an exon, and distal beyond. CDS "
        "is coding sequence, a UTR is the untranslated end of an mRNA, a noncoding exon is of a "
        f"transcript with no CDS, and miRNA-proximal is within {PROXIMAL_REACH} nt of a miRNA.",
    ),
    Term(
        "A metagene",
        r"\bmetagene\b",
        "stretches every mRNA's 5′UTR, CDS and 3′UTR to a common length, so that they can be "
        "drawn as one.",
    ),
    Term(
        "Positions",
        r"\S:[\d,]+[-–][\d,]+|\.bed\b(?!:)|(?m:^(start|position)$)",
        "count from 0, and a range leaves out its end, as in BED files. A genome browser shows "
        "each start as one more.",
    ),
    Term(
        "Inclusion",
        r"\b(?-i:Δ?PSI)\b|\binclusion\b",
        "or PSI is the share of a gene's transcripts that include the exon.",
    ),
    Term(
        "The atlas",
        r"\batlas\b",
        "is what ribolex has learned from the CLIP experiments of many proteins. It shows what is "
        "particular to one protein, and what many share because of the assay.",
    ),
    Term(
        "A bag",
        r"\bbags?\b|\binstances?\b(?<!for instance)",
        "is a whole sequence, and its instances are the overlapping contexts cut from it. Only "
        "bags are known to be bound or not.",
    ),
    Term(
        "The witness rate",
        r"\bwitness rates?\b",
        "is the share of contexts that score as bound: among all contexts (global), or within a "
        "bound sequence (local).",
    ),
)


class Glossary:
    """Follows the text of one page, from top to bottom."""

    def __init__(self, *, protein: bool = False) -> None:
        self._unused = list(TERMS)
        if protein:  # R is then arginine, and no IUPAC code.
            self._unused = [
                term._replace(meaning=term.meaning.replace("a kilobase", "1,000 residues"))
                for term in TERMS
                if not term.name.startswith("IUPAC")
            ]

    def introduced_by(self, text: str) -> list[Term]:
        """The terms that `text` is the first to use."""
        used = [term for term in self._unused if re.search(term.pattern, text, re.IGNORECASE)]
        self._unused = [term for term in self._unused if term not in used]
        return used
