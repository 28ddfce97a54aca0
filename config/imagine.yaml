# The node's own parameters at their defaults. Copy this file and pass it as params_file.
# docs/ros.md describes them. Any setting of docs/configuration.md may be added here too.
/**/imagine:
  ros__parameters:
    autostart: true
    world_frame: world
    max_rate: 5.0
    request_timeout: 20.0
    memory: true
    save_folder: ~/hidden_support_frames
    camera_clock: auto
    masks: classes
    publish_tf: false
    camera:
      frame: ""
      axes: optical
      rectified: false
    labels:
      names: [""]
      fit: same
    sync:
      tolerance: 0.02
      max_delay: 3.0
    robot:
      use_description: true
      padding: 0.02
    planning_scene:
      updates: on_request
      id_prefix: hidden_support/
      tolerance: 0.01
      min_probability: 0.25
      timeout: 5.0
      not_fixtures: ""
