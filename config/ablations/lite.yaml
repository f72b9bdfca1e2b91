# The papers' ideas taken out of lite one at a time. Small enough for a CPU.
recipe: lite
seeds: [0, 1]
set: {start_from: null, fit_to_data: false, schedule.steps: 1200, schedule.validations: 1}
rows:
  lite: {}
  no P2 detail: {mask_head.detail: false}
  SmoothL1 for DIoU: {loss.box_kind: smooth_l1}
  RoIAlign for the integral: {box_head.pooling: roi_align}
  no edge loss: {loss.edge: 0}
