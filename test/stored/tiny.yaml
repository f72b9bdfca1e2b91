extends: lite
start_from: null
fit_to_data: false
input_size: [64, 96]
backbone: {name: test_efficientnet, pretrained: false}
fpn: {channels: [8, 16, 16, 16]}
rpn: {candidates: 48, proposals: 12, training_proposals: 12, anchor_sizes: {3: [32]}}
box_head: {hidden: 32, detections: 8}
mask_head: {channels: 8}
augment: {mosaic: 0, zoom: [0.9, 1.1]}
schedule: {steps: 400, batch_size: 4, rois: 16, mask_rois: 8, backbone_rate: 1, learning_rate: 0.005, validations: 20}
