# Both papers' ideas at about 2 M parameters. docs/recipes.md explains every key.
input_size: [384, 640]
fit_to_data: true
start_from: starter
backbone:
  name: mobilenetv4_conv_small.e2400_r224_in1k
fpn:
  channels: [16, 48, 96, 96]
  refine: true
rpn:
  # Stride 8 for every size: coarser cells could not tell neighbouring shoots apart.
  anchor_sizes: {3: [48]}
  anchor_ratios: [1]
  seeded: true
  candidates: 384
  proposals: 80
  training_proposals: 80
  nms_iou: 0.6
box_head:
  levels: [3]
  pool_size: 5
  axis_points: 7
  hidden: 256
  margin: 4
  detections: 56
mask_head:
  kind: fine
  channels: 16
loss:
  cells: 1
  box: 2
  mask: 2
  dice: 2
  edge: 0.25
augment:
  zoom: [0.7, 1.6]
  shift: 0.05
  tilt_degrees: 5
  mosaic: 0.5
  brightness: 0.4
  contrast: 0.3
  colour: 0.4
  blur: 0.1
schedule:
  steps: 10000
  batch_size: 4
  rois: 96
  mask_rois: 40
  learning_rate: 0.002
  backbone_rate: 0.3
