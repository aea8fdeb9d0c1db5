"""The kinds of model. A model's code is imported only when it is used."""

from ribolex.models.protocol import Model


def model_class(kind: str) -> type[Model]:
    match kind:
        case "locator":
            from ribolex.models.locator.model import Locator

            return Locator
        case "contexts":
            from ribolex.models.contexts.model import Contexts

            return Contexts
        case "scaffolds":
            from ribolex.models.scaffolds.model import Scaffolds

            return Scaffolds
        case "hmm":
            from ribolex.models.hmm.model import Hmm

            return Hmm
        case "experiment":
            from ribolex.models.atlas.model import ExperimentModel

            return ExperimentModel
    raise KeyError(kind)
