# `lite` as the shipped model is trained: on generated scenes, which vary enough by themselves.
extends: lite
fit_to_data: false
choose_thresholds: false
start_from: null
backbone:
  freeze_stem: true
augment:
  # Cropping would cut off the forks that show a branch's class.
  zoom: [0.9, 1.08]
  shift: 0.02
  tilt_degrees: 2
  mosaic: 0
  blur: 0.05
schedule:
  batch_size: 8
  optimiser: muon
  learning_rate: 0.004
  backbone_rate: 0.18
  rois: 64
  mask_rois: 28
  validations: 8
