"""The errors that several layers raise."""


class SetupError(Exception):
    """A wrong file, option or port. Its text is one line: the place, the fault and the cure."""


class SaveUnknown(Exception):
    """A save may have been stored, or may not. It is still all or none."""
