"""Closing the loop with the planner: claims, checks of the work, the inventory and next views."""
