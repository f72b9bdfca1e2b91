# Pruning paper, table 2 and figure 11: its four changes, alone and together, at the settings of its table 1.
recipe: branch-resnext
set:
  backbone.name: resnet101.a1_in1k
  rpn.anchor_ratios: [0.5, 1, 2]
  box_head.pooling: roi_align
  loss.edge: 0
rows:
  baseline: {}
  ResNeXt-50: {backbone.name: resnext50_32x4d.a1h_in1k}
  long anchors: {rpn.anchor_ratios: [0.25, 1, 4]}
  clustered anchors: {rpn.cluster_anchors: true}
  double integral: {box_head.pooling: integral}
  edge loss: {loss.edge: 0.25}
  all four:
    backbone.name: resnext50_32x4d.a1h_in1k
    rpn.anchor_ratios: [0.25, 1, 4]
    box_head.pooling: integral
    loss.edge: 0.25
