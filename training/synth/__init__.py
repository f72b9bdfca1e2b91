"""The orchard generator. Lengths are metres, and the world's z is up. It needs Mitsuba, but no torch."""
