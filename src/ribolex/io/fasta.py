"""FASTA, with what its headers say of each record's place and frame."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, count, pairwise

import numpy as np

from ribolex.core.alphabet import INVALID, RNA, Alphabet
from ribolex.core.arrays import Codes, offsets_of, texts
from ribolex.core.errors import InputError
from ribolex.core.loci import Loci, Region
from ribolex.core.sequences import Sequences, describe_invalid
from ribolex.io.source import PathLike, Source, decode

BLANKS = b" \t\n"
"""What may stand between the letters of a record."""
UNAVAILABLE = b"Sequenceunavailable"
"""BioMart's words, without their blank, for a transcript that lacks the part that was asked for."""

_HEADER = re.compile(rb"^>.*\n", re.MULTILINE)
_POSITION = re.compile(r"(?:.*::)?([^:]+):(\d{1,12})-(\d{1,12})(?:\(([-+.])\)|:([+-]))?")
_CHROMOSOME = re.compile(r"(chr[0-9A-Za-z]+)[,:;|_]")
_BLOCKS = re.compile(r"\d{1,12}-\d{1,12}(,\d{1,12}-\d{1,12})*")
_REGIONS = {region.key: region.value for region in Region}


def read_fasta(path: PathLike, alphabet: Alphabet = RNA) -> Sequences:
    """Every record, in order, empty ones too."""
    source = Source.of(path)
    return _parse(source.read_bytes(), source, alphabet)


def stream_fasta(
    source: Source, alphabet: Alphabet, *, block: int = 1 << 22
) -> Iterator[Sequences]:
    """The records of `read_fasta`, in batches. A long record is held at one byte a letter."""
    pending, line, records, held = b"", 1, 0, list[Codes]()
    for text in chain(source.blocks(block), [b""]):
        pending += text
        header = _HEADER.search(pending)
        whole = pending.rfind(b"\n>") + 1 if text else len(pending)
        if not text or (header and whole > header.start()):
            batch = _parse(_named(pending[:whole], records), source, alphabet, first_line=line)
            records += len(batch)
            if held and header:
                yield _joined([*held, batch[0]], alphabet, _named(header[0], records - len(batch)))
                held, batch = [], batch.take(np.arange(1, len(batch)))
            yield batch
            pending, line = pending[whole:], line + pending.count(b"\n", 0, whole)
        elif header and len(pending) >= block:
            held.append(_parse(pending, source, alphabet, first_line=line).codes)
            line += pending.count(b"\n") - 1
            # The blank keeps a `>` that opens the next block from passing for a header.
            pending = header[0] + (b"" if pending.endswith(b"\n") else b" ")
        else:
            source.check_line(pending)


def _named(text: bytes, before: int) -> bytes:
    """Give nameless records their number in the file, rather than in the batch."""
    if not re.search(rb">[ \t]*(?:\n|\Z)", text):
        return text
    numbers = count(before + 1)

    def name(header: re.Match[bytes]) -> bytes:
        number = next(numbers)
        return header[0] if header[0][1:].strip() else b">seq%d" % number

    return re.sub(rb"(?m)^>.*", name, text)


def _joined(parts: list[Codes], alphabet: Alphabet, header: bytes) -> Sequences:
    codes = np.concatenate(parts)
    record = Sequences.pack(codes, offsets_of([len(codes)]), alphabet)
    return with_headers(record, [decode(header[1:])])


def _parse(data: bytes, source: object, alphabet: Alphabet, *, first_line: int = 1) -> Sequences:
    """The records of text that starts at `first_line` of `source`."""
    preamble, *entries = (b"\n" + data).split(b"\n>")
    for number, text in enumerate(preamble.split(b"\n"), first_line - 1):
        if text.strip() and not text.startswith((b"#", b";")):
            raise InputError.at(source, number, "expected a FASTA header, which starts with '>'.")
    if not entries:
        raise InputError(f"{source}: the file holds no FASTA record.")
    parts = [entry.partition(b"\n") for entry in entries]
    bodies = [body.translate(None, BLANKS) for _, _, body in parts]
    bodies = [b"" if body == UNAVAILABLE else body for body in bodies]
    lines = offsets_of([entry.count(b"\n") + 1 for entry in entries])[:-1]
    lines += preamble.count(b"\n") + first_line
    codes = alphabet.encode(b"".join(bodies))
    sequences = Sequences.pack(codes, offsets_of([len(body) for body in bodies]), alphabet)
    if (fault := sequences.first_invalid()) is not None:
        for number, text in enumerate(parts[fault[0]][2].split(b"\n"), lines[fault[0]] + 1):
            for letter in decode(text.translate(None, BLANKS)):
                if alphabet.encode(letter)[0] == INVALID:
                    raise InputError.at(source, number, describe_invalid(letter, alphabet))
    headers = decode(b"\n".join(header for header, _, _ in parts)).split("\n")
    return with_headers(replace(sequences, lines=lines), headers)


def with_headers(sequences: Sequences, headers: list[str]) -> Sequences:
    """Name the records by their headers' first words, and take in the `key=value` words."""
    words = [header.split() for header in headers]
    names = [each[0] if each else name for each, name in zip(words, sequences.names, strict=True)]
    tags = [dict(word.split("=", 1) for word in each if "=" in word) for each in words]
    return with_tags(replace(sequences, names=texts(names)), tags)


def with_tags(sequences: Sequences, tags: list[dict[str, str]]) -> Sequences:
    """Take in each record's `phase`, `chrom`, `gene`, `region` and `locus` (or else its name)."""
    phases = [{"0": 0, "1": 1, "2": 2}.get(tag.get("phase", ""), -1) for tag in tags]
    return replace(
        sequences,
        loci=_loci(sequences.names.tolist(), tags, sequences.lengths.tolist()),
        genes=texts(tag.get("gene", "") for tag in tags),
        regions=np.array([_REGIONS.get(tag.get("region", ""), -1) for tag in tags], np.int8),
        phases=np.array(phases, np.int8),
    )


def _loci(names: list[str], tags: list[dict[str, str]], lengths: list[int]) -> Loci:
    chroms, strands, counts, blocks = [], [], [], []
    for name, tag, length in zip(names, tags, lengths, strict=True):
        position = _POSITION.fullmatch(tag.get("locus", name))
        named = position or _CHROMOSOME.match(name)
        chroms.append(tag.get("chrom", named[1] if named else ""))
        sign = position and (position[4] or position[5])
        strands.append(1 if sign == "+" else -1 if sign == "-" else 0)
        found = _blocks(position, tag.get("blocks", ""), length) if position else []
        counts.append(len(found))
        blocks += found
    starts, ends = np.array(blocks, np.int64).reshape(-1, 2).T
    return Loci(texts(chroms), np.array(strands, np.int8), starts, ends, offsets_of(counts))


def _blocks(position: re.Match[str], listed: str, length: int) -> list[tuple[int, int]]:
    """The record's length tells BED's coordinates from a genome browser's, which count from 1."""
    start, end = int(position[2]), int(position[3])
    if _BLOCKS.fullmatch(listed):
        blocks = [(int(a), int(b)) for a, b in (pair.split("-") for pair in listed.split(","))]
    else:
        blocks = [(start - 1 if start and end - start + 1 == length else start, end)]
    ascend = all(a < b for a, b in blocks) and all(a[1] <= b[0] for a, b in pairwise(blocks))
    return blocks if ascend and sum(b - a for a, b in blocks) == length else []


def format_fasta(sequences: Sequences) -> str:
    """FASTA whose headers `read_fasta` takes in again."""
    loci, places = sequences.loci, sequences.loci.describe()
    counts, entries = loci.block_counts.tolist(), []
    phases, regions = sequences.phases.tolist(), sequences.regions.tolist()
    region_keys = list(_REGIONS)
    for i, letters in enumerate(sequences.strings(for_file=True)):
        words = [sequences.names[i]]
        if phases[i] >= 0:
            words.append(f"phase={phases[i]}")
        if loci.chroms[i]:
            words.append(f"chrom={loci.chroms[i]}")
        if sequences.genes[i]:
            words.append(f"gene={sequences.genes[i]}")
        if regions[i] >= 0:
            words.append(f"region={region_keys[regions[i]]}")
        if counts[i] and places[i] != words[0]:
            words.append(f"locus={places[i]}")
        if counts[i] > 1:
            blocks = range(loci.offsets[i], loci.offsets[i + 1])
            words.append("blocks=" + ",".join(f"{loci.starts[b]}-{loci.ends[b]}" for b in blocks))
        header = " ".join(words)
        if len(header.split()) != len(words):
            header = " ".join("_".join(word.split()) for word in words)
        entries.append(f">{header}\n{letters}\n")
    return "".join(entries)
