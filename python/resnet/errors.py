class Error(Exception):
    """Every failure of the library. The message names the file, the cause and the way out."""


class UsageError(Error, ValueError):
    """A request that is wrong in itself, whatever the files hold."""
