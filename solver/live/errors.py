"""Why a command on a live cluster ends early."""


class Stopped(Exception):
    """The run cannot, or must not, go on. The message gives the cause."""


class LeaseLost(Stopped):
    """Another run has taken over, and the marks in the cluster are now its own."""


class Refused(Stopped):
    """The API server answered a request with an error."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
