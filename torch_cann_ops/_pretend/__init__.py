"""A pretend NPU."""


def is_pretending() -> bool:
    """Whether "npu" is the pretend device."""
    return False
