"""The errors that users are meant to read. Anything else that is raised is a bug."""


class RibolexError(Exception):
    """A message for the user: where, what, and what to do."""


class InputError(RibolexError):
    """The data cannot be used as given (exit status 1)."""

    @classmethod
    def at(cls, source: object, line: int, cause: str) -> InputError:
        """Blame one line of one file."""
        return cls(f"{source}, line {line}: {cause}")


class OutputError(RibolexError):
    """A result cannot be written where it was asked for (exit status 1)."""


class UsageError(RibolexError):
    """Options are missing, out of range or at odds with each other (exit status 2)."""


class DeviceError(RibolexError):
    """A GPU cannot be used, or has failed (exit status 1)."""


class BatchError(RibolexError):
    """Some rows of a batch failed; the others are finished (exit status 1)."""


class UnknownNameError(UsageError, KeyError):
    """A result has no figure or table of this name."""

    __str__ = Exception.__str__


class Named[Value](dict[str, Value]):
    """A mapping that says which names it has, when asked for another."""

    def __missing__(self, name: str) -> Value:
        raise UnknownNameError(f"There is no {name!r}. The names are {', '.join(self)}.")
