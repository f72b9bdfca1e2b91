# `lite` as the shipped model is trained: on generated scenes, which vary enough by themselves.
extends: lite
fit_to_data: false
choose_thresholds: false
start_from: null
backbone:
  freeze_stem: true
augment:
  # Cropping further would cut off the forks that show a branch's class.
  zoom: [0.85, 1.25]
  shift: 0.03
  tilt_degrees: 3
  mosaic: 0
  sharpen: 0.1
  noise: 0.05
teaching:
  share: 0.12
  zoom: [1, 2.6]
schedule:
  batch_size: 8
  optimiser: muon
  learning_rate: 0.003
  backbone_rate: 0.18
  rois: 64
  mask_rois: 28
  validations: 8
