"""Whether the space that the tool sweeps is free, occupied or unknown."""
