"""`zb data`: from people's exports to checked, split and labelled COCO sets. Only `sam` needs torch."""
