"""What the commands `predict`, `replay`, `bench`, `demo` and `doctor` do."""
