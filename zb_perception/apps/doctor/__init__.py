"""`zb doctor`: whether this computer and a camera are fit to give targets, and how to mend what is not."""
