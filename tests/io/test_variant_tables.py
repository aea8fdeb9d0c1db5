"""The same variants, as each source lists them, give the same rows."""

import re
import shlex

import numpy as np
import pytest
from word_model import random_dna

import ribolex
from ribolex import InputError
from ribolex.genome.alleles import on_genome
from ribolex.genome.reference import open_reference
from ribolex.io.source import Source
from ribolex.io.vcf import read_variants
from ribolex.options.study import ReferenceSettings

DNA = random_dna(np.random.default_rng(0), 5000)
GENOME = Source("genome", f">chr1\n{DNA}\n".encode())
LAYOUTS = {
    "VCF": ("##fileformat=VCFv4.2\n#CHROM POS ID REF ALT", "chr1 {pos} . {ref} {alt}"),
    "gnomAD": ("", "chr1-{pos}-{ref}-{alt}"),
    "colons": ("variant", "1:{pos}:{ref}:{alt}"),
    "GTEx": ("gene_id variant_id slope", "g chr1_{pos}_{ref}_{alt}_b38 0.5"),
    "HGVS": ("", "NC_000001.11:g.{pos}{ref}>{alt}"),
    "four columns": ("", "1 {pos} {ref} {alt}"),
    "BED": ("", "chr1 {before} {last} {ref} {alt}"),
    "ANNOVAR": ("", "1 {start} {end} {cut} {put} het"),
    "VEP": ("", "1 {after} {end} {cut}/{put} +"),
    "MAF": (
        "#version 2.4\nHugo_Symbol NCBI_Build Chromosome Start_Position End_Position Strand "
        "Reference_Allele Tumor_Seq_Allele1 Tumor_Seq_Allele2",
        "G GRCh38 1 {start} {stop} + {cut} {first} {second}",
    ),
    "ClinVar": (
        "#AlleleID Assembly Chromosome Start Stop ReferenceAllele AlternateAllele PositionVCF "
        "ReferenceAlleleVCF AlternateAlleleVCF",
        "{i} GRCh37 1 1 1 na na {elsewhere} {ref} {alt}\n{i} GRCh38 1 1 1 na na {pos} {ref} {alt}\n"
        "{i} GRCh38 1 5 900 na na -1 na na",
    ),
}


def draw(seed, changes=((0, 0), (0, 0), (0, 3), (1, 0), (25, 0))):
    """Position, REF and ALT, for each pair of bases removed and added after the first."""
    rng, variants = np.random.default_rng(seed), []
    for pos in sorted(rng.integers(10, 4000, 20).tolist()):
        removed, added = changes[rng.integers(len(changes))]
        ref = DNA[pos - 1 : pos + removed]
        other = "ACGT".replace(ref[0], "")[rng.integers(3)]
        variants.append((pos, ref, ref[0] + random_dna(rng, added) if removed or added else other))
    return variants


def written(variants, layout):
    heading, form = LAYOUTS[layout]
    lines = [heading] * bool(heading)
    for i, (pos, ref, alt) in enumerate(variants):
        is_snv, last = len(ref) == len(alt), pos + len(ref) - 1
        cut, put = (ref, alt) if is_snv else (ref[1:] or "-", alt[1:] or "-")
        start, after = pos + (put == "-"), pos + (not is_snv)
        first, second = (cut, put) if i % 2 else (put, cut)
        places = {
            "before": pos - 1,
            "end": last,
            "stop": last + (cut == "-"),
            "elsewhere": pos + 77,
        }
        lines.append(form.format(**locals(), **places))
    return "\n".join(lines).replace(" ", "\t")


def load(text, columns=None):
    variants = read_variants(Source("variants", text.encode()), columns)
    return on_genome(variants, open_reference(ReferenceSettings.of(genome=GENOME)))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_variants(seed, layout):
    variants = load(text := written(truth := draw(seed), layout))
    assert variants.table.select("pos", "ref", "alt").rows() == truth
    rows = text.count("\n") + 1 - len(LAYOUTS[layout][0].splitlines())
    assert len(variants.table) + len(variants.ledger.skipped) == rows


@pytest.mark.parametrize("layout", ["VCF", "MAF"])
@pytest.mark.parametrize("change", [(25, 0), (0, 1)])
def test_a_file_of_one_kind_of_indel(layout, change):
    truth = draw(0, [change])
    assert load(written(truth, layout)).table.select("pos", "ref", "alt").rows() == truth


@pytest.mark.parametrize(
    ("heading", "shift", "cause"),
    [("CHR BP A2 A1", 0, "GWAS.*reference"), ("chrom pos ref alt", 1, "count from 0")],
)
def test_advice_works_when_it_is_followed(heading, shift, cause):
    truth = draw(0)
    text = "\n".join([heading, *(f"1 {pos - shift} {ref} {alt}" for pos, ref, alt in truth)])
    with pytest.raises(InputError, match=cause) as caught:
        load(text)
    columns = shlex.split(re.search(r"--columns (.*)$", str(caught.value))[1])[0]
    assert load(text, columns).table.select("pos", "ref", "alt").rows() == truth


def test_a_name_that_is_no_variant_is_named():
    with pytest.raises(InputError, match="line 3: 'rs12' does not read like"):
        load("1:5:A:G\n1:6:A:G\nrs12\n")


def test_names_and_dashes_are_scored_as_the_vcf_is():
    at = DNA.index("TGCA", 100) + 1
    options = {"models": ["UGCA"], "genome": GENOME, "null_variants": 0}
    ways = [("chr1", at, "TG", "T")], [("chr1", at + 1, "G", "-")], [f"chr1-{at}-TG-T"]
    first, *others = (ribolex.variants(way, **options).drop("id").rows() for way in ways)
    assert others == [first, first]
