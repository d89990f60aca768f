# DJI's psdk_ros2. It publishes no CameraInfo, so set `calibration` too, and `camera_mount` to
# where the gimbal is. Live, this needs psdk_interfaces.
/**:
  ros__parameters:
    image_topic: /wrapper/psdk_ros2/main_camera_stream
    pose_topic: /wrapper/psdk_ros2/position_fused
    attitude_topic: /wrapper/psdk_ros2/attitude
    fix_topic: /wrapper/psdk_ros2/gps_position_fused
    gimbal_topic: /wrapper/psdk_ros2/gimbal_angles
    body_frame: psdk_base_link
