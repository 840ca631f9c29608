"""What torch's tracers, transforms and compilers need to know about the ops."""
