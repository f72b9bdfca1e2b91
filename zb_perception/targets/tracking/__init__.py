"""Targets over time: their ids, their motion, and the decisions that were made about them."""
