PYTHON ?= python3
# A sourced ROS must not leak into the virtual environment, which has ROS wheels of its own.
RUN := env -u PYTHONPATH -u LD_LIBRARY_PATH -u AMENT_PREFIX_PATH -u CMAKE_PREFIX_PATH -u ROS_DISTRO PATH="$(CURDIR)/.venv/bin:$$PATH"

.PHONY: setup test lint bench

setup: .venv/messages.done

.venv/packages.done: setup.py requirements-dev.txt constraints.txt
	$(PYTHON) -m venv .venv
	$(RUN) python -m pip install --quiet -c constraints.txt pip
	$(RUN) python -m pip install --quiet -c constraints.txt -r requirements-dev.txt -e ".[train]"
	touch $@

.venv/messages.done: .venv/packages.done tools/build_messages.py zb_perception/io/message_layouts.py
	$(RUN) python tools/build_messages.py
	touch $@

# mypy takes a package's name from its folder, so it sees training/ through a link named zb_training.
lint: setup
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	mkdir -p .venv/typed && ln -sfn ../../training .venv/typed/zb_training
	$(RUN) MYPYPATH=.venv/typed mypy -p zb_perception -p zb_training

test: lint
	$(RUN) pytest

# make bench MODEL=model.onnx PHOTOS=folder
bench: setup
	$(RUN) python -m pip install --quiet --no-deps -r benchmarks/requirements.txt
	$(RUN) python benchmarks/frame_to_masks.py "$(MODEL)" "$(PHOTOS)"
	$(RUN) python benchmarks/interfaces.py "$(MODEL)" "$(PHOTOS)"
