"""Tasks behind ./run."""
