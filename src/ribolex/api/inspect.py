"""`inspect`: per-nucleotide scores and in-silico mutagenesis of one sequence."""

from ribolex.api.inputs import ModelInput, load_model, load_sequences
from ribolex.core.errors import InputError, UsageError
from ribolex.inference.mutagenesis import Inspection


def inspect(model: ModelInput, sequence: str, *, device: str = "auto") -> Inspection:
    """How `model` sees `sequence`, which is given as its letters."""
    if not isinstance(sequence, str):
        raise UsageError(f"Expected one sequence's letters, not {type(sequence).__name__}.")
    predictor = load_model(model, device=device)
    record = load_sequences([sequence], predictor.alphabet)
    if not predictor.can_score(record)[0]:
        raise InputError(f"The model needs at least {max(predictor.min_length, 1)} known letters.")
    return Inspection(predictor, record)
