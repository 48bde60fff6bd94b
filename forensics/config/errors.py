"""Errors that are shown as a message, without a traceback."""


class ForensicsError(Exception):
    """Bad input or usage. The message names the cause and the fix, and may quote the user's text."""


class ShareableError(ForensicsError):
    """Its message holds nothing of the export, not even an id or a name, so --redact lets it be shown."""


class DamagedCaseError(ForensicsError):
    """A file of the case cannot be read. It stops the work, since no result from it could be trusted."""


class NoEvidenceError(ForensicsError):
    """The case lacks what the question needs, such as times or a table."""


class CrashedCheckError(ShareableError):
    """A check crashed, so a result that rests on the findings is incomplete."""


def missing_extra(what: str, extra: str) -> ShareableError:
    """The project is not on PyPI, so it is installed from its clone."""
    return ShareableError(
        f'{what} needs the {extra} extra. In your clone of the project, run: pip install ".[{extra}]"'
    )
