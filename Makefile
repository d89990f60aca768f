PYTHON ?= python3
VENV := .venv
# With ROS 2 sourced, the venv sees it. Without, rclpy comes from PyPI.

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
	$(VENV)/bin/pip install --editable '.$(if $(ROS_DISTRO),,[ros])'
	@$(VENV)/bin/python -c 'import open3d' || { echo 'Open3D needs: sudo apt install libusb-1.0-0 libgl1 libegl1 libgomp1'; exit 1; }
	touch $@

$(VENV)/.developing: $(VENV)/.installed
	$(VENV)/bin/pip install --editable '.[train,dev]'
	touch $@
