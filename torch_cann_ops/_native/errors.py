"""What building or loading a library raises."""


class BuildError(RuntimeError):
    """A library could not be compiled or loaded."""


class CompileError(BuildError):
    """The compiler ran and failed, so trying again with the same one is unlikely to help."""
