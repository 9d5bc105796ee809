"""The package's exception."""


class Error(Exception):
    """A trace could not be written or read. The message names the cause."""

    __module__ = "kernlight"
