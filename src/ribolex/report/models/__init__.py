"""What a result says of each kind of model."""

from ribolex.models.explanations import ContextsExplanation, HmmExplanation
from ribolex.models.locator.model import LocatorExplanation
from ribolex.models.scaffolds.scaffold import ScaffoldsExplanation
from ribolex.report.models.contexts import contexts_part
from ribolex.report.models.locator import locator_part
from ribolex.report.models.scaffolds import scaffolds_part
from ribolex.report.part import Part
lazy from ribolex.report.models.hmm import hmm_part


def model_part(explanation: object) -> Part:
    """The part for what `Model.explain` returned."""
    match explanation:
        case None:
            return Part()
        case LocatorExplanation():
            return locator_part(explanation)
        case ContextsExplanation():
            return contexts_part(explanation)
        case ScaffoldsExplanation():
            return scaffolds_part(explanation)
        case HmmExplanation():
            # Imported here, since the layout of its graph loads SciPy's graph algorithms.
            return hmm_part(explanation)
    raise TypeError(f"{type(explanation).__name__} explains no model")
