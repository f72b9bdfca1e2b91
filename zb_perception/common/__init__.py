"""Small parts that every layer uses: typed records, format versions, timings and optional imports."""
