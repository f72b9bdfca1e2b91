"""What one frame shows: centre lines, cylinders, the branch graph and clusters."""
