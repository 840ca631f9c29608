"""The commands of ``python -m torch_cann_ops``."""
