# The pruning paper, with its table 1: ResNeXt-50, long anchors, double-integral pooling and the edge loss.
# For thin wood, add: --set mask_head.detail=true --set mask_head.kind=fine --set mask_head.channels=32
input_size: [800, 1344]
score_threshold: 0.9
backbone:
  name: resnext50_32x4d.a1h_in1k
  freeze_norm: true
rpn:
  # With the sizes 128 and 256 these give the paper's 128x128, 128x512 and 512x128.
  anchor_ratios: [0.25, 1, 4]
  candidates: 3000
  proposals: 1000
  training_proposals: 2000
box_head:
  pooling: integral
  pool_size: 7
  detections: 100
  nms_iou: 0.3
mask_head:
  detail: false
loss:
  box_kind: smooth_l1
  classes: 1
  box: 1
  mask: 1
  # A slanting branch fills little of its box. Without Dice, the edge loss holds its mask at empty.
  dice: 2
  edge: 0.25
augment:
  mirror: 0.5
  noise: 0.2
  brightness: 0.2
  colour: 0.3
  blur: 0.2
  erase: 0.25
  mixup: 0.1
schedule:
  steps: 10000
  batch_size: 2
  optimiser: sgd
  learning_rate: 0.001
  momentum: 0.9
  weight_decay: 0.0001
  decay: none
