#!/usr/bin/env bash
# The job of `ribolex dataset`, done with bedtools: the baseline of peers.py.
# Usage: bedtools_dataset.sh PEAKS GENOME GTF FOLDER. The genome and the GTF may be gzipped.
set -euo pipefail
export LC_ALL=C
peaks=$1 genome=$2 genes=$3
mkdir -p "$4" && cd "$4"
ordered() { sort -k1,1 -k2,2n; }

# bedtools cannot read plain gzip. Without a .fai it makes one, beside the other steps.
(
  if [[ $genome == *.gz ]]; then gzip -dc "$genome" >genome.fa; else ln -s "$genome" genome.fa; fi
  if [[ -e $genome.fai ]]; then cp "$genome.fai" genome.fa.fai; fi
  grep -m1 '>' genome.fa | awk '{print substr($1, 2) "\t0\t1"}' |
    bedtools getfasta -fi genome.fa -bed - >/dev/null
) &

# One file of intervals for each region type, and one of transcripts.
gzip -dcf "$genes" | awk -F'\t' '$3 == "exon" || $3 == "CDS" {
  split($9, tag, "\""); print tag[4], $3, $4 - 1, $5, $1, $7, tag[6]
}' | sort -k1,1 -k2,2 -k3,3n | awk -v OFS='\t' '
  function put(file, low, high) {
    if (high > low) print chrom, (low < 0 ? 0 : low), high, file, 0, strand > (file ".raw")
  }
  function min(a, b) { return a < b ? a : b }
  function max(a, b) { return a > b ? a : b }
  $1 != name { name = $1; chrom = $5; strand = $6; first = -1; previous = -1 }
  $2 == "CDS" { if (first < 0) first = $3; last = $4; put("cds", $3, $4); next }
  {
    plus = strand == "+"
    put("genes", previous < 0 ? $3 : previous, $4)
    if ($7 == "tRNA") put("trna", $3, $4)
    if ($7 == "miRNA") { put("mirna", $3, $4); put("mirna_proximal", $3 - 500, $4 + 500) }
    if (first < 0) put("noncoding_exon", $3, $4)
    else { put(plus ? "utr5" : "utr3", $3, min($4, first)); put(plus ? "utr3" : "utr5", max($3, last), $4) }
    if (previous >= 0) {
      put(plus ? "splice_site5" : "splice_site3", previous, min(previous + 100, $3))
      put(plus ? "splice_site3" : "splice_site5", max($3 - 100, previous), $3)
      put("proximal_intron", previous, min(previous + 500, $3))
      put("proximal_intron", max($3 - 500, previous), $3)
      put("distal_intron", previous, $3)
    }
    previous = $4
  }'
merged() { ordered <"$1.raw" | bedtools merge -s -c 4,5,6 -o first; }
: >regions.bed
for region in trna mirna mirna_proximal cds utr3 utr5 splice_site5 splice_site3 proximal_intron \
  distal_intron noncoding_exon; do
  [[ -s $region.raw ]] || continue
  merged $region | bedtools subtract -s -a - -b regions.bed >layer.bed
  cat layer.bed >>regions.bed
done

# Merge the peaks, keep the strongest of each cluster, and label its midpoint.
prefix=$(head -n 1 regions.bed | grep -o '^chr' || true)
sed "s/^chr/$prefix/" "$peaks" | ordered >peaks.bed
bedtools cluster -s -i peaks.bed | sort -k7,7n -k5,5gr |
  awk -v OFS='\t' '$7 != last { m = int(($2 + $3) / 2); print $1, m, m + 1, ".", 0, $6; last = $7 }' |
  bedtools intersect -s -wb -a - -b regions.bed |
  awk -v OFS='\t' '{ print $1, $2, $3, $10, 0, $6 }' >anchors.bed
merged genes | bedtools intersect -s -u -a - -b anchors.bed >bound_genes.bed
wait
cut -f1,2 genome.fa.fai >sizes
bedtools slop -b 50 -g sizes -i anchors.bed >windows.bed

# Controls: the same region type and chromosome, in genes that hold a peak, clear of all peaks.
cat peaks.bed windows.bed | bedtools slop -b 50 -g sizes -i - >avoided.bed
bedtools intersect -s -u -a regions.bed -b bound_genes.bed |
  bedtools subtract -a - -b avoided.bed | awk '{ print > ($4 ".free") }'
for free in *.free; do
  awk -v region="${free%.free}" '$4 == region' anchors.bed |
    bedtools shuffle -seed 0 -chrom -incl "$free" -g sizes -i - |
    bedtools intersect -wb -a - -b "$free" | awk -v OFS='\t' '{ print $1, $2, $3, $4, 0, $12 }'
done | bedtools slop -b 50 -g sizes -i - >controls.bed
bedtools getfasta -s -fi genome.fa -bed windows.bed -fo positive.fa
bedtools getfasta -s -fi genome.fa -bed controls.bed -fo control.fa
