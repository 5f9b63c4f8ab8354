"""The error that every layer raises for a mistake a person can mend."""


class SetupError(Exception):
    """A wrong file, option or port. Its text is one line: the place, the fault and the cure."""
