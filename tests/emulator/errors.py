"""The emulator's one exception."""


class KernelError(RuntimeError):
    """A kernel did not compile, was launched wrongly, or broke a rule of CUDA as it ran."""
