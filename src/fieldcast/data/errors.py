"""The one error that users see."""

import re


class InputError(ValueError):
    """Input or options that cannot be used. The message names the cause and the remedy.

    Parameters
    ----------
    message : str
        The cause and the remedy. An option is named by its keyword, in backticks.

    Examples
    --------
    >>> import fieldcast
    >>> try:
    ...     fieldcast.fill(fieldcast.example_network(), level=90)
    ... except fieldcast.InputError as error:
    ...     print(error)
    `level` must lie between 0 and 1, like 0.9, not 90.
    """

    def __init__(self, message: object) -> None:
        super().__init__(without_passwords(str(message)))


def without_passwords(message: str) -> str:
    """Mask the password of any URL in a message, as one may be typed where a path belongs."""
    return re.sub(
        r"(\w:[/\\]+[^\s:/\\@]*:)\S*@|(?i:(?<=[?&;])(password=|pwd=))[^\s&;]*", _masked, message
    )


def _masked(found: re.Match[str]) -> str:
    return f"{found[1]}***@" if found[1] else f"{found[2]}***"
