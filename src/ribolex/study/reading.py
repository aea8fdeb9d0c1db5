"""Sequences from a file, a frame or a Python collection."""

from collections.abc import Iterable, Iterator, Mapping

from ribolex.core.alphabet import PROTEIN, RNA, Alphabet
from ribolex.core.arrays import Bools
from ribolex.core.errors import InputError, UsageError
from ribolex.core.sequences import Ledger, Records, Sequences
from ribolex.io.fasta import read_fasta, stream_fasta
from ribolex.io.kinds import kind_of
from ribolex.io.sequence_table import ROLES, read_labels, read_sequence_table
from ribolex.io.source import as_source, is_readable
from ribolex.io.table import announce
from ribolex.options.study import SequenceInput


def load_sequences(
    given: SequenceInput, alphabet: Alphabet, columns: str | None = None
) -> Sequences:
    """Every record, in order, whatever its label. `columns` is the text of `--columns`."""
    return _load(given, alphabet, columns, labelled=False)[0].sequences


def sequence_batches(
    given: SequenceInput, alphabet: Alphabet, columns: str | None = None
) -> Iterator[Sequences]:
    """The records of `load_sequences`. FASTA of RNA is read only as far as it is asked for."""
    if is_readable(given) and alphabet == RNA:
        given = as_source(given, "sequences")
        if kind_of(given, columns) == "fasta":
            return stream_fasta(given, alphabet)
    return iter([load_sequences(given, alphabet, columns)])


def join_within(
    batches: Iterable[Sequences], source: str, *, count: int, nucleotides: int, advice: str
) -> Sequences:
    """All the batches, unless they pass a limit: the rest are then never read."""
    parts, counted, length = [], 0, 0
    for batch in batches:
        counted, length = counted + len(batch), length + len(batch.codes)
        if counted > count or length > nucleotides:
            passed = f"{count:,} sequences" if counted > count else f"{nucleotides:,} nucleotides"
            raise InputError(f"{source}: over the limit of {passed}. {advice}")
        parts.append(batch)
    return Sequences.concatenate(parts)


def load_labelled(
    given: object, alphabet: Alphabet, columns: str | None = None, name: str = ""
) -> tuple[Records, Bools | None]:
    """Every record, in order, and the labels where a table has them.

    Messages call sequences that come from no file by `name`.
    """
    records, labels = _load(given, alphabet, columns, labelled=True)
    return records if records.ledger.source else Records(records.sequences, Ledger(name)), labels


def _load(
    given: object, alphabet: Alphabet, columns: str | None, *, labelled: bool
) -> tuple[Records, Bools | None]:
    if not is_readable(given):
        return Records(_from_memory(given, alphabet)), None
    source, labels, readings = as_source(given, "sequences"), None, []
    match kind_of(source, columns):
        case "fasta":
            sequences = read_fasta(source, alphabet)
        case "table":
            sequences, table = read_sequence_table(source, alphabet, columns)
            labels = read_labels(table) if labelled else None
            readings = [announce(table.reading("a table of sequences", *ROLES))]
        case "peaks":
            raise InputError(
                f"{source}: these are peaks, where sequences are needed. "
                "`ribolex dataset` cuts their windows from a genome."
            )
    sample = alphabet.decode(sequences.codes[:10_000]) if alphabet == PROTEIN else ""
    if len(sample) > 200 and set(sample) <= set("ACGTNX"):
        raise InputError(f"{source}: these are nucleotides, where protein is needed.")
    return Records(sequences, Ledger(str(source), readings=readings)), labels


def _from_memory(given: object, alphabet: Alphabet) -> Sequences:
    if isinstance(given, Sequences):
        if given.alphabet != alphabet:
            raise InputError(f"The sequences are {given.alphabet.name}, not {alphabet.name}.")
        return given
    if not isinstance(given, Iterable):
        raise UsageError(f"Expected a path or sequences, not {type(given).__name__}.")
    names = [str(name) for name in given] if isinstance(given, Mapping) else None
    strings = list(given.values() if isinstance(given, Mapping) else given)
    for each in strings:
        if not isinstance(each, str):
            raise UsageError(f"Each sequence must be a str, not {type(each).__name__}.")
    return Sequences.from_strings(("".join(each.split()) for each in strings), alphabet, names)
