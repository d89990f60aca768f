# Untested: this image has not been built. It follows "With ROS 2 Jazzy" in docs/install.md.
FROM ros:jazzy-ros-base
SHELL ["/bin/bash", "-c"]
WORKDIR /ws

COPY package.xml src/attx_ros/
RUN apt-get update \
    && rosdep update --rosdistro jazzy \
    && rosdep install --yes --from-paths src --ignore-src \
    && apt-get install --yes --no-install-recommends libegl1 libgl1 libgomp1 \
    && rm -rf /var/lib/apt/lists/*

COPY . src/attx_ros
RUN source /opt/ros/jazzy/setup.bash \
    && PIP_NO_CACHE_DIR=1 make -C src/attx_ros install \
    && src/attx_ros/.venv/bin/python -m colcon build

ENV PATH=/ws/src/attx_ros/.venv/bin:$PATH ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST
WORKDIR /data
ENTRYPOINT ["/bin/bash", "-c", "source /ws/install/setup.bash && exec \"$@\"", "--"]
CMD ["ros2", "launch", "attx_ros", "inspection.launch.py"]
