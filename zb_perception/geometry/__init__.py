"""Vectors, rigid poses and boxes, in numpy."""
