"""Photos, videos, COCO sets and plain files."""
