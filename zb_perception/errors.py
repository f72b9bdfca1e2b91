"""The error that users see."""

BAD_INPUT_EXIT_CODE = 2


class ZbError(Exception):
    """A fault in the user's input or set-up. Its message is one line that names the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(" ".join(filter(None, map(str.strip, message.splitlines()))))
