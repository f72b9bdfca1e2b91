"""The one Mask R-CNN. Lengths are input pixels, and pixel i spans [i, i + 1)."""
