# The pruning paper's four changes together, beside the plain Mask R-CNN. Narrow and short enough for a CPU.
recipe: branch-resnext
seeds: [0]
set:
  input_size: [256, 416]
  score_threshold: 0.5
  backbone.freeze_stem: true
  fpn.channels: [64, 64, 64, 64]
  fpn.refine: true
  rpn.candidates: 600
  rpn.proposals: 150
  rpn.training_proposals: 150
  box_head.hidden: 512
  box_head.detections: 40
  box_head.nms_iou: 0.5
  mask_head.channels: 64
  augment.noise: 0
  augment.blur: 0
  augment.erase: 0
  augment.mixup: 0
  schedule.steps: 4000
  schedule.rois: 96
  schedule.mask_rois: 24
  schedule.optimiser: adamw
  schedule.learning_rate: 0.0008
  schedule.backbone_rate: 0.15
  schedule.weight_decay: 0.05
  schedule.decay: cosine
  schedule.validations: 8
rows:
  baseline: {backbone.name: resnet50.a1_in1k, rpn.anchor_ratios: [0.5, 1, 2], box_head.pooling: roi_align, loss.edge: 0}
  all four: {}
