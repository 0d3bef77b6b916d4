"""The one error that users are meant to read."""


class InputError(ValueError):
    """Bad input. The message names the file or setting and the cure, and is shown without a traceback."""


def file_error_text(error: OSError) -> str:
    return f"{error.filename or 'A file'} cannot be used: {error.strerror or error}."
