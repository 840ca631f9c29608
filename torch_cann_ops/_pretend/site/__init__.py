"""What `pretend_npu` puts on sys.path."""
