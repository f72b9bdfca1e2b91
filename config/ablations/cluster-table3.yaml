# Cluster paper, table 3 and figure 11: box losses.
recipe: baseline
rows:
  SmoothL1: {}
  SIoU: {loss.box_kind: siou}
  GIoU: {loss.box_kind: giou}
  CIoU: {loss.box_kind: ciou}
  DIoU: {loss.box_kind: diou}
