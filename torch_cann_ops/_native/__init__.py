"""Building and loading the C++ libraries."""
