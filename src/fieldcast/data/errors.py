"""The one error that users see."""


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
