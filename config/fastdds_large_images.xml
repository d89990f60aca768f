<?xml version="1.0" encoding="UTF-8"?>
<!-- With Fast DDS's default shared-memory segment, most large best-effort images are lost. The nodes
     use this profile by themselves; give it to the camera's driver in FASTRTPS_DEFAULT_PROFILES_FILE. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>268435456</segment_size>
      <port_queue_capacity>8192</port_queue_capacity>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
    </rtps>
  </participant>
  <!-- By default a message that went missing is noticed only after three seconds. -->
  <data_writer profile_name="prompt_repair" is_default_profile="true">
    <times>
      <heartbeatPeriod>
        <sec>0</sec>
        <nanosec>200000000</nanosec>
      </heartbeatPeriod>
    </times>
  </data_writer>
</profiles>
