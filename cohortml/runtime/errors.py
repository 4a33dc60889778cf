"""Expected errors. Their messages name files, lines and columns, and never a patient's values."""


class CohortmlError(Exception):
    """An error that the command line prints without a traceback."""

    exit_code = 1


class SettingsError(CohortmlError):
    """The call, the settings or a definition is wrong."""

    exit_code = 2


class DataError(CohortmlError):
    """The data cannot be read, or failed validation."""

    exit_code = 3


class TooFewLabelsError(CohortmlError):
    """There is not enough labelled data to train on."""

    exit_code = 4


class UnavailableError(CohortmlError):
    """The source or the warehouse is unreachable or busy."""

    exit_code = 5
