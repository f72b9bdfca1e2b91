"""Overlays and HTML pages, for people."""
