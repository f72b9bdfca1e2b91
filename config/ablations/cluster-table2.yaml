# Cluster paper, table 2: the attention that fuses P2 detail.
recipe: baseline
rows:
  baseline: {}
  SK: {mask_head.detail: true, mask_head.attention: sk}
  CA: {mask_head.detail: true, mask_head.attention: ca}
  CBAM: {mask_head.detail: true, mask_head.attention: cbam}
