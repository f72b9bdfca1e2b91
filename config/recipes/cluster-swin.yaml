# The cluster paper: Swin-T, P2 detail through SK attention, and DIoU.
extends: baseline
backbone:
  name: swin_tiny_patch4_window7_224.ms_in1k
  norm_outputs: true
mask_head:
  detail: true
  attention: sk
loss:
  box_kind: diou
