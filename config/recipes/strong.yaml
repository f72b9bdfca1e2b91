# `lite`'s stem and heads, with a frozen DINOv2-S in place of its deep layers. It needs fewer labels, and makes a teacher.
extends: lite
start_from: strong-starter
backbone:
  foundation: vit_small_patch14_dinov2.lvd142m
fpn:
  channels: [16, 64, 96, 96]
schedule:
  steps: 2000
  learning_rate: 0.001
