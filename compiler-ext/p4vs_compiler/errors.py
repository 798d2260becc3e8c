"""What the back end says about a program that it cannot compile."""


class CompileError(Exception):
    """The input is not a program that this back end can compile."""


class UnsupportedError(CompileError):
    """The program is valid P4, but uses a construct that this back end lacks."""

    def __init__(self, construct: str, where: str = "") -> None:
        super().__init__(f"unsupported P4 construct: {construct}" + (f" (in {where})" if where else ""))
