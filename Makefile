PYTHON ?= python3
VENV := .venv
# With ROS 2 sourced, the venv sees it and keeps the NumPy that it was built for. Without, rclpy
# comes from PyPI.
HOLD_NUMPY := $(if $(ROS_DISTRO),'numpy<2')
OPEN3D_LIBRARIES := libusb-1.0-0 libgl1 libegl1 libgomp1
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: install demo test lint

install: $(VENV)/.installed

demo: $(VENV)/.installed
	$(VENV)/bin/python -m attx_ros.demo demo

test: $(VENV)/.developing
	$(VENV)/bin/python -m pytest

lint: $(VENV)/.developing
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

$(VENV)/bin/pip:
	$(PYTHON) -m venv $(if $(ROS_DISTRO),--system-site-packages) $(VENV)
	touch $(VENV)/COLCON_IGNORE

$(VENV)/.installed: setup.py | $(VENV)/bin/pip
	$(VENV)/bin/pip install $(HOLD_NUMPY) --editable '.$(if $(ROS_DISTRO),,[ros])'
	$(VENV)/bin/python -c 'import open3d' 2>/dev/null || \
		{ $(SUDO) apt-get update && $(SUDO) apt-get install -y $(OPEN3D_LIBRARIES); }
	touch $@

$(VENV)/.developing: $(VENV)/.installed
	$(VENV)/bin/pip install $(HOLD_NUMPY) --editable '.[train,ray,dev]'
	touch $@
