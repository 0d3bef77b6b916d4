"""The one error that users are meant to read."""

import errno


class InputError(ValueError):
    """Bad input. The message names the file or setting and the cure, and is shown without a traceback."""


def file_error_text(error: OSError) -> str:
    cure = (
        " Free some space, and run the same command." if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
    )
    return f"{error.filename or 'A file'} cannot be used: {error.strerror or error}.{cure}"
