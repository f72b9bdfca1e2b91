"""Exporting a run to a model file, with int8 calibration."""
