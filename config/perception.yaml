# The node's parameters, at their defaults. Copy this file and pass it as params_file:=.
/**:
  ros__parameters:
    # A model file from `zb export`, or a training run. Empty: the starter.
    model: ""
    # auto, tensorrt, cpu or torch.
    backend: auto
    # fp32 turns off reduced precision.
    precision: auto
    # Lowest score; negative for the model's own.
    score_threshold: -1.0
    # Seconds with no frame until results are withdrawn.
    input_timeout: 0.75
    # Configure and activate at start, with no lifecycle manager.
    autostart: true
