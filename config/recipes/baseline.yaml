# The plain Mask R-CNN that both papers compare with, trained as in the cluster paper.
# For the pruning paper's: --set backbone.name=resnet101.a1_in1k
input_size: [800, 1344]
backbone:
  name: resnet50.a1_in1k
  freeze_norm: true
box_head:
  pooling: roi_align
mask_head:
  detail: false
loss:
  box_kind: smooth_l1
  edge: 0
augment:
  brightness: 0.3
  contrast: 0.3
  mirror: 0.5
  gridmask: 0.1
  sharpen: 0.1
schedule:
  epochs: 150
  batch_size: 8
  learning_rate: 0.0001
  weight_decay: 0.05
