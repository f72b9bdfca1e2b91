"""Training data: COCO sets, augmentation and batches."""
