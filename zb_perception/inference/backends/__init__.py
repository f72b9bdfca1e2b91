"""The runtimes that run a model file, and the parity check between them."""
