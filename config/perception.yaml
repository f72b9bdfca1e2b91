# The node's parameters, at their defaults. Copy this file and pass it as params_file:=. Lengths are metres.
/**:
  ros__parameters:
    # A model file from `zb export`, or a run, or several with commas. Empty: the starter.
    model: ""
    # auto, tensorrt, cpu or torch.
    backend: auto
    # fp32 turns off reduced precision.
    precision: auto
    # Lowest score; negative for the model's own.
    score_threshold: -1.0
    # Seconds with no frame until results are withdrawn.
    input_timeout: 0.75
    # An image that is white where the camera sees the robot's own tool.
    self_mask: ""
    # Configure and activate at start, with no lifecycle manager.
    autostart: true

    # A frame that stands still, with Z up. Tracks are kept in it.
    world_frame: ""
    # For a fixed camera, in place of world_frame: up, in its optical frame.
    camera_up: [0.0, 0.0, 0.0]
    # The frame that targets are published in. Empty: the camera's.
    target_frame: ""
    # Seconds by which depth and colour stamps may differ.
    max_skew: 0.016
    # A driver or model, such as realsense_d405, which gives the topics, lens and depth sensor.
    camera_preset: ""
    # raw or rectified. auto asks the preset, the calibration, then the topic's standard name.
    lens: auto

    # From the parent's bark to the cut, along the branch.
    stub_length: 0.015
    # The thickest wood that the tool cuts.
    max_diameter: 0.025
    # The nearest target, from the camera.
    min_range: 0.15
    # The farthest target or obstacle.
    max_range: 1.1
    # The largest standard deviation of a cut that is offered.
    max_error: 0.004
    # Standard deviation of your hand-eye calibration, added to covariances.
    pose_error: 0.0
    # How sure a target's class must be.
    min_certainty: 0.7
    # Offer cuts from a model that saw too few real branches.
    allow_synthetic_model: false
    # Outer width of the open jaws, across the branch.
    jaw_opening: 0.04
    # Their thickness, along the branch.
    jaw_thickness: 0.008
    # From the cut back to the tool's body.
    jaw_length: 0.06
    # Radius of the tool's body.
    tool_radius: 0.025
    # How far behind the jaws the body's way must be clear.
    approach_length: 0.12
    # Kept between the tool and everything but the branch and its parent.
    clearance: 0.004
    # Between the depth camera's lenses; 0 if not stereo. Negative: from the preset or calibration.
    stereo_baseline: -1.0
    # Of the stereo matcher, in pixels; 0 for the colour image's. Negative: from the preset.
    depth_focal_length: -1.0
    # The least depth that the camera measures. Negative: from the preset.
    nearest_depth: -1.0
    # Room for a blade in a narrow fork. The stub grows until there is.
    blade_gap: 0.003
    # Good sightings before a target is offered.
    confirm_frames: 3
    # Seconds unseen after which a target is confirmed anew.
    max_age: 0.5
    # Metres a second at which the camera may pass a target. Faster, a late pose misplaces it.
    max_speed: 0.15
    # Seconds for which a claimed target may be blind.
    blind_timeout: 5.0
    # Of the camera's housing. No reading lies this near the lens at a next view.
    camera_radius: 0.05

    # Where to save the last seconds of input when a claim aborts or a cut fails. Empty: nowhere.
    failure_folder: ""
    # How many seconds are saved.
    failure_seconds: 10.0
    # Megabytes that the saved bags may take. The oldest are deleted.
    failure_disk_mb: 2000.0
