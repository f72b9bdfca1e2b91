# `strong` as its shipped heads are trained: like the starter, on generated scenes.
extends: starter
backbone:
  foundation: vit_small_patch14_dinov2.lvd142m
fpn:
  channels: [16, 64, 96, 96]
