"""audit(): watches code run on the CPU, and tells what a chip would do with it."""
