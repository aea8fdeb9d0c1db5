"""Opening BAM, CRAM or SAM, and telling from the first reads how the library was made."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from itertools import islice
from operator import attrgetter
from pathlib import Path
from statistics import mode
from tempfile import TemporaryDirectory
from typing import IO, Any, NamedTuple

lazy import pysam
lazy from isal import igzip_lib

from ribolex.core.errors import InputError, UsageError
from ribolex.core.threads import thread_count
from ribolex.core.umis import LONGEST_UMI
from ribolex.io.output import blaming
from ribolex.io.source import Source

type Read = Any
"""pysam's `AlignedSegment`."""

PROTOCOLS = {"iclip": "iCLIP", "eclip": "eCLIP", "parclip": "PAR-CLIP"}
PAIRED, UNMAPPED, REVERSE, MATE_2, FAILED, NOT_PRIMARY = 0x1, 0x4, 0x10, 0x80, 0x200, 0x900

_SAMPLED, _ENOUGH_TO_JUDGE = 5000, 20
_ALL_BUT_SEQUENCE = 0x1FFF & ~0x600
_CRAM_END = 38
_UMI_TAGS = ("RX", "UB", "UR", "OX")
_UMI = "([ACGTN]{3,}(?:[+-][ACGTN]+)?)"
_UMI_PATTERNS = {"start": rf"^{_UMI}[:_]", "end": rf"[:_#=]{_UMI}(?:/[12])?$"}
_COMPLEMENT = str.maketrans("ACGT", "TGCA")
_DAMAGED = "the file is cut off or damaged. Download or copy it again."
_UNDECODED = (
    "this CRAM cannot be decoded. Pass the FASTA that it was written against as --genome, or give "
    "`ribolex count` --protocol iclip or eclip, which need none. If you did, the file is damaged."
)
_COUNT = "Pass that to `ribolex count`."


class ReadOptions(NamedTuple):
    """The options of `count`."""

    protocol: str = "auto"
    umi: str = "auto"
    min_mapq: int = 10
    genome: Source | None = None
    """What a CRAM's sequences are written against."""


class UmiPlace(NamedTuple):
    where: str
    """`start` or `end` of the name, or a tag."""
    letters: slice
    length: int

    @property
    def in_name(self) -> bool:
        return self.where in _UMI_PATTERNS

    def __str__(self) -> str:
        return f"at the {self.where} of the name" if self.in_name else f"in the tag {self.where}"


def holds_reads(source: Source) -> bool:
    return bool(re.match(rb"BAM\x01|CRAM|@(HD|SQ|RG|PG|CO)\t", source.head(8)))


@contextmanager
def open_reads(
    source: Source, options: ReadOptions
) -> Iterator[Callable[[], tuple[Any, IO[bytes]]]]:
    """Yield a function that opens the file anew, in pysam and as the bytes that pysam reads.

    Keep the body of the `with` to reading and counting: its errors blame the file.
    """
    is_cram, cause = source.head(4) == b"CRAM", _DAMAGED
    with ExitStack() as stack:
        scratch = stack.enter_context(TemporaryDirectory())
        raw = stack.enter_context(source.open_raw())
        raw.seek(max(raw.seek(0, os.SEEK_END) - _CRAM_END, 0))
        if is_cram and b"EOF" not in raw.read():  # htslib only warns of that.
            raise InputError(f"{source}: {cause}")
        path = source.file or _copied(source.open_raw(), Path(scratch, "reads"))
        settings: dict[str, Any] = {"threads": min(thread_count(), 3), "check_sq": False}
        if is_cram and options.protocol in ("iclip", "eclip"):
            settings["format_options"] = [f"required_fields={_ALL_BUT_SEQUENCE}".encode()]
        elif is_cram:
            cause = _UNDECODED
            if options.genome:
                settings["reference_filename"] = _indexable(options.genome, Path(scratch, "ref.fa"))

        def reopen() -> tuple[Any, IO[bytes]]:
            stream = stack.enter_context(path.open("rb", buffering=0))
            file = pysam.AlignmentFile(stream, **settings)
            stack.callback(_close, file)
            return file, stream

        stack.callback(pysam.set_verbosity, pysam.set_verbosity(0))
        # htslib would ask any server that REF_PATH names for a CRAM's reference.
        stack.callback(os.putenv, "REF_PATH", os.environ.get("REF_PATH", ""))
        os.putenv("REF_PATH", scratch)
        try:
            yield reopen
        except OSError, ValueError, IndexError, EOFError, igzip_lib.IsalError:  # type: ignore[misc]
            raise InputError(f"{source}: {cause}") from None


def _close(file: Any) -> None:
    with suppress(OSError):  # A damaged file fails again as it is closed.
        file.close()


def _indexable(genome: Source, copy: Path) -> str:
    """htslib needs plain FASTA with an index, which it would write beside the user's file."""
    indexed = genome.file and not genome.is_compressed and Path(f"{genome.file}.fai").exists()
    return str(genome.file if indexed else _copied(genome.open(), copy))


def _copied(opened: AbstractContextManager[IO[bytes]], copy: Path) -> Path:
    with opened as stream, blaming(copy), copy.open("wb") as out:
        shutil.copyfileobj(stream, out)
    return copy


def sample_reads(file: Any) -> list[Read]:
    return list(islice((r for r in file if not r.flag & (UNMAPPED | NOT_PRIMARY)), _SAMPLED))


def mismatches(read: Read) -> Iterator[tuple[int, str]]:
    """Each one's position, and the genome's letter and the read's, on the read's strand."""
    if read.has_tag("MD") and not read.get_tag("MD").isdigit() and (letters := read.query_sequence):
        for at, position, letter in read.get_aligned_pairs(matches_only=True, with_seq=True):
            if letter.islower():
                change = letter.upper() + letters[at]
                yield position, change.translate(_COMPLEMENT) if read.is_reverse else change


def find_protocol(source: Source, sample: list[Read], given: str) -> str:
    """PAR-CLIP where most mismatches are T read as C; else eCLIP for pairs, and iCLIP."""
    firsts = [read for read in sample if not read.flag & MATE_2]
    unknown = bool(firsts) and not any(read.has_tag("MD") for read in firsts)
    if given == "parclip" and unknown:
        cause = (
            "the reads have no MD tags, which show a T read as C. Add them with `samtools calmd`."
        )
        raise InputError(f"{source}: {cause}")
    if given != "auto":
        return given
    changes = Counter(change for read in firsts for _, change in mismatches(read))
    converted, paired = changes["TC"] / max(len(firsts), 1), any(r.flag & PAIRED for r in sample)
    doubt = ""
    if changes["TC"] > max(changes.total() / 2, 2):
        if converted >= 0.1:
            return "parclip"
        if converted >= 0.02:
            doubt = f"most mismatches are a T read as C, but only {converted:.0%} of reads have one"
    elif unknown and not paired:
        tags = (dict(read.get_tags()) for read in firsts)
        if sum(each.get("NM", each.get("nM", 0)) > 0 for each in tags) > 0.4 * len(firsts):
            doubt = "many reads have a mismatch, and no MD tag says whether it is a T read as C"
    elif paired and not any(read.flag & MATE_2 for read in sample):
        doubt = "the reads are paired, but mate 2, which marks eCLIP's crosslinks, is missing"
    if doubt:
        raise InputError(f"{source}: {doubt}. Is --protocol iclip, eclip or parclip? {_COUNT}")
    return "eclip" if paired else "iclip"


def find_umi(source: Source, sample: list[Read], given: str) -> UmiPlace | None:
    """The one place where nearly all the reads have a word of nucleotides that varies."""
    if not re.fullmatch(r"auto|none|start|end|[A-Za-z][A-Za-z0-9]", given):
        raise UsageError(f"--umi must be auto, none, start, end or a tag like RX, not {given!r}.")
    found: dict[tuple[str, ...], UmiPlace] = {}
    for where in {"auto": (*_UMI_TAGS, *_UMI_PATTERNS), "none": ()}.get(given, (given,)):
        pattern = re.compile(_UMI_PATTERNS.get(where, f"^{_UMI}$"))
        hits = [hit for text in umi_texts(sample, where) if (hit := pattern.search(text))]
        umis = tuple(hit[1] for hit in hits)
        # The index of a sample is a word of nucleotides too, but the same in nearly all reads.
        constant = len(umis) >= _ENOUGH_TO_JUDGE and umis.count(mode(umis)) > 0.8 * len(umis)
        if len(hits) > 0.9 * len(sample) and not (constant and given == "auto"):
            length, after = min(*map(len, umis), LONGEST_UMI), len(hits[0].string) - hits[0].end(1)
            letters = slice(-length - after, -after or None) if where == "end" else slice(length)
            found.setdefault(umis, UmiPlace(where, letters, length))
    if len(places := list(found.values())) > 1:
        choices = " or ".join(place.where for place in places)
        cause = f"the UMI may be {places[0]} or {places[1]}. Is --umi {choices}? {_COUNT}"
        raise InputError(f"{source}: {cause}")
    if not places and given not in ("auto", "none"):
        raise InputError(f"{source}: the reads have no UMI where --umi {given} says.")
    return places[0] if places else None


def umi_texts(reads: Sequence[Read], where: str) -> Iterator[str]:
    """The name or the tag of each read."""
    if where in _UMI_PATTERNS:
        return map(attrgetter("query_name"), reads)
    return (str(read.get_tag(where)) if read.has_tag(where) else "" for read in reads)
