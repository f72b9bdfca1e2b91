# Cluster paper, table 5. Add other models' outputs as rows: `YOLACT: {results: yolact.json}`.
recipe: baseline
rows:
  Mask Scoring R-CNN: {mask_head.scoring: true}
  cluster-swin: {recipe: cluster-swin}
