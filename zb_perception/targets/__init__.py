"""From instances and depth to cuts and picks. Lengths are metres, and the centre of pixel i is at i."""
