# Cluster paper, table 4: its three changes, alone and together.
recipe: baseline
rows:
  baseline: {}
  Swin-T: {backbone.name: swin_tiny_patch4_window7_224.ms_in1k, backbone.norm_outputs: true}
  mask branch: {mask_head.detail: true}
  DIoU: {loss.box_kind: diou}
  all three: {recipe: cluster-swin}
