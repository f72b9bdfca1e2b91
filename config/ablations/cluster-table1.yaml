# Cluster paper, table 1: backbones.
recipe: baseline
rows:
  ResNet-50: {}
  ConvNeXt-T: {backbone.name: convnext_tiny.fb_in1k, backbone.norm_outputs: true}
  Swin-T: {backbone.name: swin_tiny_patch4_window7_224.ms_in1k, backbone.norm_outputs: true}
