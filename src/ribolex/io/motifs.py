"""Motif files: MEME and STREME, HOMER, JASPAR, TRANSFAC, CIS-BP, IUPAC words and scaffolds."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
lazy from xml.etree import ElementTree

import numpy as np
from numpy.typing import ArrayLike

from ribolex.core.alphabet import ALPHABETS, IUPAC, RNA, Alphabet
from ribolex.core.arrays import Floats
from ribolex.core.errors import InputError
from ribolex.core.motif import Pwm
from ribolex.io.source import PathLike, Source
from ribolex.io.tsv import format_log10

MAX_WIDTH = 100
MAX_MOTIFS = 100_000

_FORMATS = "MEME, STREME, HOMER, JASPAR, TRANSFAC, CIS-BP or a list of IUPAC words"
_NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_WORD = re.compile(f"[{''.join(IUPAC)}T]+", re.IGNORECASE | re.ASCII)
_LETTER_ROW = re.compile(r"([ACGTU])\s*[\s:|\[](.*?)\]?", re.IGNORECASE | re.ASCII)
_HEADINGS = re.compile(r"(?i)\W*(?:\w\w+\W+)?((?:[ACGTU]\b\W*){4})")
_EVALUE = re.compile(r"(\d{1,20}(?:\.\d*)?)(?:[eE]([+-]?\d{1,9}))?", re.ASCII)

type _Lines = list[tuple[int, str]]


class _FormatError(Exception):
    """A line's number, and what is wrong with the line."""


@dataclass
class _Entry:
    """A motif as its file gives it. `rows` is position × letter, as counts or probabilities."""

    line: int
    name: str = ""
    alias: str = ""
    rows: list[list[float]] = field(default_factory=list)
    letters: str = RNA.letters
    keys: dict[str, str] = field(default_factory=dict)


def read_motifs(path: PathLike) -> list[Pwm]:
    """Every motif of a file, whose format is told from its content.

    Only a MEME file may hold no motif. A motif with no name takes the file's.
    """
    source = Source.of(path)
    return parse_motifs(source.read_text(), source)


def parse_motifs(content: str, source: Source) -> list[Pwm]:
    numbered = enumerate(map(str.strip, content.split("\n")), 1)
    lines = [(number, text) for number, text in numbered if text and not text.startswith("#")]
    stem, motifs = source.path.name.partition(".")[0], list[Pwm]()
    try:
        for entry in _parser(lines)(lines):
            if len(motifs) == MAX_MOTIFS:
                raise _FormatError(entry.line, f"over the limit of {MAX_MOTIFS:,} motifs.")
            entry.name = entry.name or (f"{stem}_{len(motifs) + 1}" if motifs else stem or "motif")
            motifs.append(_motif(entry))
    except _FormatError as error:
        raise InputError.at(source, *error.args) from None
    return motifs


def format_meme(motifs: Sequence[Pwm], alphabet: Alphabet, background: Floats) -> str:
    """MEME's minimal format, for one strand. `background` is each letter's frequency."""
    pairs = zip(alphabet.letters, background, strict=True)
    parts = ["MEME version 5", f"ALPHABET= {alphabet.letters}"]
    parts += ["strands: +"] if alphabet == RNA else []
    parts += ["Background letter frequencies\n" + " ".join(f"{a} {p:.4f}" for a, p in pairs)]
    for motif in motifs:
        names = ("_".join(name.split()) for name in (motif.name, motif.alias) if name)
        lines = [
            " ".join(["MOTIF", *names]),
            f"letter-probability matrix: alength= {alphabet.size} w= {motif.width} "
            f"nsites= {motif.sites} E= {format_log10(motif.log10_evalue)}",
            *("".join(f" {p:.6f}" for p in row) for row in motif.matrix),
        ]
        parts.append("\n".join(lines))
    return "\n\n".join(parts) + "\n\n"


def _parser(lines: _Lines) -> Callable[[_Lines], Iterator[_Entry]]:
    if not lines:
        raise _FormatError(1, "the file holds nothing but comments.")
    if lines[0][1].startswith("<"):
        return _xml
    for _, text in lines:
        if text.startswith(("MEME version", "letter-probability matrix")):
            return _meme
        if re.match(r"P[O0](\s+[A-Za-z]\b){4}", text):
            return _transfac
        if re.match(r'(?i)"?pos"?([\s,;"]+[A-Z]\b){4}', text):
            return _cisbp
    first = lines[0][1]
    is_matrix = first.startswith(">") or _matrix_row(first)[1] or _HEADINGS.fullmatch(first)
    return _matrices if is_matrix else _words


def _xml(lines: _Lines) -> Iterator[_Entry]:
    """STREME and DREME write a `pos` for each position, and MEME an array of values."""
    try:
        root = ElementTree.fromstring("\n".join(text for _, text in lines))
    except ElementTree.ParseError as error:
        line = lines[min(error.position[0], len(lines)) - 1][0]
        raise _FormatError(line, "this XML is cut off or damaged.") from None
    if root.tag.upper() not in ("STREME", "DREME", "MEME"):
        raise _FormatError(lines[0][0], f"this is not MEME's XML. Give motifs as {_FORMATS}.")
    for motif in root.iterfind("motifs/motif"):
        rows = [{k: v for k, v in pos.items() if k.isupper()} for pos in motif.iterfind("pos")] or [
            {value.get("letter_id", "")[-1:]: value.text or "" for value in array}
            for array in motif.iterfind("probabilities/alphabet_matrix/alphabet_array")
        ]
        keys = {"nsites": motif.get("total_sites", motif.get("sites", motif.get("nsites", "")))}
        keys["E"] = motif.get("test_evalue", motif.get("e_value", motif.get("evalue", "")))
        name, line = motif.get("name", motif.get("id", "")), lines[0][0]
        matrix = [_row(line, " ".join(row.values())) for row in rows]
        yield _Entry(
            line, name, motif.get("alt", ""), matrix, "".join(rows[0] if rows else ""), keys
        )


def _meme(lines: _Lines) -> Iterator[_Entry]:
    letters, entries, in_matrix = "", list[_Entry](), False
    for number, text in lines:
        if in_matrix and (row := _numbers(text)):
            entries[-1].rows.append(row)
            continue
        in_matrix = False
        if text.startswith("ALPHABET") and not entries:
            # Only the form with `=` lists the letters; the long form defines them further down.
            letters = text.partition("=")[2].strip()
        elif text.split()[0] == "MOTIF":
            names = re.split(r"\swidth\s*=", text)[0].split()[1:]
            entries.append(_Entry(number, " ".join(names[:1]), " ".join(names[1:])))
        elif text.startswith("letter-probability matrix"):
            if not entries or entries[-1].rows:
                raise _FormatError(number, "this matrix has no MOTIF line above it.")
            entries[-1].keys, in_matrix = dict(re.findall(r"\b(\w+) ?= *(\S+)", text)), True
    for entry in entries:
        size = len(entry.rows[0]) if entry.rows else RNA.size
        entry.letters = (
            letters or next((a for a in ALPHABETS.values() if a.size == size), RNA).letters
        )
        if (width := entry.keys.get("w", str(len(entry.rows)))) != str(len(entry.rows)):
            cause = f"the matrix should have {width} rows of numbers, and has {len(entry.rows)}."
            raise _FormatError(entry.line, cause)
        yield entry


def _transfac(lines: _Lines) -> Iterator[_Entry]:
    entry = _Entry(lines[0][0])
    for number, text in [*lines, (0, "//")]:
        tag, *words = text.split()
        if tag == "//":
            if "P0" in entry.keys or entry.rows:
                names = [entry.keys[key] for key in ("AC", "ID", "NA") if key in entry.keys]
                entry.name = names[0] if names else ""
                entry.alias = names[-1] if len(set(names)) > 1 else ""
                yield entry
            entry = _Entry(number + 1)
        elif tag in ("P0", "PO"):
            if entry.rows:
                raise _FormatError(number, "a second matrix begins with no // before it.")
            entry.letters = entry.keys["P0"] = "".join(words)
        elif tag.isdigit():
            entry.rows.append(_row(number, " ".join(words[: len(entry.letters)])))
        elif words:
            entry.keys.setdefault(tag, " ".join(words))


def _cisbp(lines: _Lines) -> Iterator[_Entry]:
    """A table under `Pos`, alone in its file or after lines that name it. Some are empty."""
    entries, keys = list[_Entry](), dict[str, str]()
    for number, text in lines:
        words = re.sub('[,;"]', " ", text).split() or [""]
        if words[0].lower() == "pos":
            alias = keys.get("TF Name", keys.get("RBP Name", ""))
            entries.append(_Entry(number, keys.get("Motif", ""), alias, letters="".join(words[1:])))
            keys = {}
        elif words[0].isdigit() and entries:
            entries[-1].rows.append(_row(number, " ".join(words[1:])))
        elif named := re.fullmatch(r"(\w+ Name|Motif)[\s,;]+(.*)", " ".join(words)):
            keys[named[1]] = named[2]
    yield from [entry for entry in entries if entry.rows] or entries


def _matrices(lines: _Lines) -> Iterator[_Entry]:
    """HOMER has a line a position and JASPAR a line a letter, each under a `>` line."""
    blocks: list[tuple[_Entry, list[str]]] = []
    for number, text in lines:
        if text.startswith(">"):
            blocks.append((_Entry(number, *_header_names(text[1:])), []))
            continue
        if headings := _HEADINGS.fullmatch(text):
            if not blocks or blocks[-1][1]:
                blocks.append((_Entry(number), []))
            blocks[-1][0].letters = blocks[-1][0].keys["P0"] = re.sub(r"\W", "", headings[1])
            continue
        label, row = _matrix_row(text)
        if not row:
            seen = "this looks like FASTA" if text.isalpha() else "expected a row of numbers"
            raise _FormatError(number, f"{seen}. Motifs can be given as {_FORMATS}.")
        blocks = blocks or [(_Entry(number), [])]
        blocks[-1][0].rows.append(row)
        blocks[-1][1].append(label)
    for entry, labels in blocks:
        by_position = all(len(row) == RNA.size and abs(sum(row) - 1) < 0.05 for row in entry.rows)
        if entry.alias == str(len(labels)):  # ATtRACT writes the width after the name.
            entry.alias = ""
        if "P0" in entry.keys:  # R and pandas number the rows under such headings.
            entry.rows = [row[1:] if len(row) == RNA.size + 1 else row for row in entry.rows]
        elif any(labels) or (len(labels) == RNA.size and not by_position):
            if len({len(row) for row in entry.rows}) > 1:
                raise _FormatError(entry.line, "the rows of this matrix differ in length.")
            entry.letters = "".join(labels) or entry.letters
            entry.rows = [list(column) for column in zip(*entry.rows, strict=True)]
        yield entry


def _header_names(header: str) -> tuple[str, str]:
    """HOMER writes the consensus, the name and a threshold; JASPAR an id and a name."""
    words = header.split("\t") if header.count("\t") > 1 else header.split()
    if len(words) > 2 and _WORD.fullmatch(words[0].strip()) and _numbers(words[2]):
        return words[1].strip(), ""
    return " ".join(words[:1]).strip(), " ".join(words[1:]).strip()


def _matrix_row(text: str) -> tuple[str, list[float]]:
    # Where blanks separate the numbers, a comma may be a decimal one.
    text = (re.sub('[,;"]', " ", text) if len(text.split()) == 1 else text.replace('"', "")).strip()
    labelled = _LETTER_ROW.fullmatch(text)
    return (labelled[1], _numbers(labelled[2])) if labelled else ("", _numbers(text))


def _words(lines: _Lines) -> Iterator[_Entry]:
    """A word a line, with a name after it or before it."""
    split = [(number, re.sub('[,;"]', " ", text).split() or [""]) for number, text in lines]
    at = max((0, -1), key=lambda i: _likeness_to_words([words[i] for _, words in split]))
    first = split[0][1]
    is_titled = {"motif", "word", "sequence"} & {word.lower() for word in first}
    if len(split) > 1 and is_titled and not _WORD.fullmatch(first[at]):
        del split[0]
    for number, words in split:
        if not _WORD.fullmatch(word := words.pop(at)):
            raise _FormatError(number, f"this is no motif. Motifs can be given as {_FORMATS}.")
        symbols = word.upper().replace("T", "U")
        allowed = [IUPAC[symbol] for symbol in symbols[: MAX_WIDTH + 1]]
        rows = [[(letter in each) / len(each) for letter in RNA.letters] for each in allowed]
        yield _Entry(number, symbols, " ".join(words), rows)


def _likeness_to_words(column: list[str]) -> tuple[int, int]:
    """A name such as HuR is an IUPAC word too, but has fewer plain letters than its motif."""
    words = [cell for cell in column if _WORD.fullmatch(cell)]
    return len(words), sum(letter in "ACGTU" for letter in "".join(words).upper())


def _numbers(text: str) -> list[float]:
    """The numbers of a line that holds nothing else."""
    words = text.split()
    return [float(word) for word in words] if all(map(_NUMBER.fullmatch, words)) else []


def _row(number: int, text: str) -> list[float]:
    if not (row := _numbers(text)):
        raise _FormatError(number, "expected a number for each letter.")
    return row


def _motif(entry: _Entry) -> Pwm:
    def refuse(cause: str) -> _FormatError:
        return _FormatError(entry.line, f"motif {entry.name[:40]} {cause}.")

    alphabet = next((a for a in ALPHABETS.values() if a.size == len(entry.letters)), RNA)
    codes = alphabet.encode(entry.letters)
    if sorted(codes.tolist()) != list(range(alphabet.size)):
        raise refuse(f"has the letters {entry.letters[:40]}, not those of RNA, DNA or protein")
    if not entry.rows:
        raise refuse("has no matrix of counts or probabilities")
    if len(entry.rows) > MAX_WIDTH:
        raise refuse(f"is over the limit of {MAX_WIDTH} positions")
    if any(len(row) != alphabet.size for row in entry.rows):
        raise refuse(f"should have {alphabet.size} numbers at each position")
    counts = np.array(entry.rows)[:, np.argsort(codes)]
    if counts.min() < 0 or counts.max() > 1e15:
        raise refuse("has numbers that are neither counts nor probabilities")
    totals = counts.sum(axis=1, keepdims=True)
    if not totals.all():
        raise refuse("has a position where every letter is 0")
    stated = _numbers(entry.keys.get("nsites", ""))
    sites = stated[0] if stated else totals.max()
    return Pwm(
        entry.name,
        counts / totals,
        alphabet,
        entry.alias,
        round(sites) if 1.5 < sites < 1e15 else Pwm.sites,
        _log10(entry.keys.get("E", "")),
    )


def _log10(evalue: str) -> float:
    """Taken from the text, since E-values run below the smallest float. 0 stands for none."""
    parts = _EVALUE.fullmatch(evalue)
    return math.log10(float(parts[1])) + int(parts[2] or 0) if parts and float(parts[1]) else 0.0


def is_scaffold_file(source: Source) -> bool:
    return source.head().lstrip().startswith(b"{")


def read_scaffold_motifs(source: Source, *, above: float) -> list[Pwm]:
    """The `scaffold_motifs` of a `scaffolds.json`."""
    try:
        scaffolds = json.loads(source.read_text())["scaffolds"]
        listed = [(s["weight"], [motif["matrix"] for motif in s["motifs"]]) for s in scaffolds]
        return scaffold_motifs(listed, above=above)
    except ValueError, KeyError, TypeError, OverflowError, RecursionError:
        raise InputError(
            f"{source}: this is not a whole scaffolds.json, as `discover --model scaffolds` writes."
        ) from None


def scaffold_motifs(
    scaffolds: Iterable[tuple[float, Iterable[ArrayLike]]], *, above: float
) -> list[Pwm]:
    """The matrices of the scaffolds whose weight is `above` this, named as `scaffold3.2`."""
    return [
        _scaffold_motif(f"scaffold{number}.{part}", matrix)
        for number, (weight, matrices) in enumerate(scaffolds, 1)
        for part, matrix in enumerate(matrices, 1)
        if weight > above
    ]


def _scaffold_motif(name: str, matrix: ArrayLike) -> Pwm:
    rows = np.array(matrix, float)
    shaped = rows.shape[1:] == (RNA.size,) and len(rows) <= MAX_WIDTH
    if not (shaped and ((rows >= 0) & (rows <= 1)).all() and rows.sum(axis=1).all()):
        raise ValueError(f"{name} is no matrix of probabilities.")
    return Pwm(name, rows / rows.sum(axis=1, keepdims=True))
