# Poses from TF: map_frame to body_frame to the images' frame. A gimbal is one of TF's links.
/**:
  ros__parameters:
    pose_topic: /tf
    gimbal_topic: ""
