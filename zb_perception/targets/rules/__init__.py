"""Which of the measured cuts and picks may be offered."""
