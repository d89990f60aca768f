# MAVROS 2, for PX4 or ArduPilot. These are also the defaults.
/**:
  ros__parameters:
    pose_topic: /mavros/local_position/pose
    fix_topic: /mavros/global_position/global
    gimbal_topic: /mavros/gimbal_control/device/attitude_status
