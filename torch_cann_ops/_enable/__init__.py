"""enable(): puts our kernels and routes beneath torch's own ops."""
