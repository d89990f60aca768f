# PX4 over uXRCE-DDS. Live, this needs the px4_msgs that matches the firmware.
/**:
  ros__parameters:
    pose_topic: /fmu/out/vehicle_odometry
    fix_topic: /fmu/out/vehicle_global_position
    gimbal_topic: /fmu/out/gimbal_device_attitude_status
