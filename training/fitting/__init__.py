"""Fitting a model to data: the training loop, its schedule and its validation."""
