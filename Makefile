VERSION := $(shell cat .python-version)
# A sourced ROS must not leak into the virtual environment, which has ROS wheels of its own.
RUN := env -u PYTHONPATH -u LD_LIBRARY_PATH -u AMENT_PREFIX_PATH -u CMAKE_PREFIX_PATH -u ROS_DISTRO PATH="$(CURDIR)/.venv/bin:$$PATH"
INSTALL := $(RUN) python -m pip install --quiet -c constraints.txt

.PHONY: demo setup test test-all test-oldest test-robot lint bench bench-gpu starter

demo: .venv/messages.done .venv/kernels.done
	$(RUN) zb demo

setup: .venv/messages.done .venv/training.done .venv/kernels.done

# A .venv that another version of Python made is emptied first.
.venv/python-$(VERSION).done:
	@python=$$(tools/find_python.sh $(VERSION)) && "$$python" -m venv --clear .venv
	touch $@

.venv/robot.done: .venv/python-$(VERSION).done setup.py requirements-demo.txt constraints.txt
	$(INSTALL) pip
	$(INSTALL) -r requirements-demo.txt -e .
	touch $@

# The geometry is compiled now, so that no start of the node waits for that.
.venv/kernels.done: .venv/robot.done $(wildcard zb_perception/targets/_kernels/*.py) zb_perception/targets/thresholds.py
	$(RUN) python -c "from zb_perception.targets import compile_kernels; compile_kernels()"
	touch $@

.venv/training.done: .venv/robot.done requirements-dev.txt
	$(INSTALL) -r requirements-dev.txt -e ".[train]"
	touch $@

.venv/messages.done: .venv/robot.done tools/build_messages.py zb_perception/messages/layouts.py
	$(RUN) python tools/build_messages.py
	touch $@

# mypy takes a package's name from its folder, so it sees training/ through a link named zb_training.
lint: setup
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	mkdir -p .venv/typed && ln -sfn ../../training .venv/typed/zb_training
	$(RUN) MYPYPATH=.venv/typed mypy -p zb_perception -p zb_training

test: lint
	$(RUN) OMP_NUM_THREADS=1 pytest --numprocesses 2 --dist loadgroup -m "not slow"

test-all: lint
	$(RUN) OMP_NUM_THREADS=1 pytest --numprocesses 2 --dist loadgroup

# The robot's side as the install steps leave it: make test-robot DISTRO=humble, jazzy, kilted or lyrical.
DISTRO ?= humble
ROBOT := .venv/robots/$(DISTRO)
ROBOT_RUN := $(RUN) ROS_DISTRO=$(subst humble,jazzy,$(DISTRO)) PATH="$(CURDIR)/$(ROBOT)/bin:$$PATH"
# All but those that need torch, TensorRT-RTX or the tools that build a wheel.
ROBOT_TESTS := --ignore=test/training --ignore=test/test_stored.py --ignore=test/test_starter.py \
  --ignore=test/test_packaging.py --ignore=test/test_gpu.py --ignore=test/test_docs.py --ignore=test/ros/test_targets.py \
  --ignore=test/inference/test_paste.py

$(ROBOT)/done: setup.py tools/make_robot.sh requirements-demo.txt requirements-robot.txt $(wildcard test/robots/*.txt)
	$(ROBOT_RUN) tools/make_robot.sh $(DISTRO) $(ROBOT)
	touch $@

test-robot: $(ROBOT)/done
	$(ROBOT_RUN) OMP_NUM_THREADS=1 pytest --numprocesses 2 $(ROBOT_TESTS)

test-oldest:
	$(MAKE) test-robot DISTRO=humble

# make bench TRAIN_SET=train.json TEST_SET=test.json. The first time, it trains four contenders for 25 minutes each.
bench: setup
	$(RUN) python -m pip install --quiet --no-deps -r benchmarks/requirements.txt
	$(RUN) python benchmarks/passes.py runs/passes
	$(RUN) python benchmarks/side_by_side.py runs/bench --train "$(TRAIN_SET)" --test "$(TEST_SET)" --passes runs/passes

bench-gpu: setup
	$(RUN) python benchmarks/gpu.py

# The shipped models, made anew in runs/starter: make starter FOLIAGE=photos/. Training resumes if it is stopped.
# See docs/starter.md.
STARTER := runs/starter
FRAMES ?= 3660
TRAIN := $(RUN) zb train --data $(STARTER)/train/annotations.json
SMALL := --set "input_size=[256,416]" --set schedule.decay=none --set schedule.learning_rate=0.004

starter: setup
	test -d "$(FOLIAGE)" || { echo "FOLIAGE must name a folder of unlabelled photos"; exit 1; }
	test -e $(STARTER)/val || $(RUN) zb synth --out $(STARTER)/val --frames 180 --seed 101 --no-depth
	test -e $(STARTER)/train || $(RUN) zb synth --out $(STARTER)/train --frames $(FRAMES) --seed 1 --no-depth
	$(TRAIN) strong-starter --out $(STARTER)/strong-small --minutes 20 $(SMALL) --set schedule.batch_size=6
	$(TRAIN) strong-starter --out $(STARTER)/strong --minutes 16 --set start_from=$(STARTER)/strong-small --set schedule.batch_size=4
	test -e $(STARTER)/teacher.onnx || $(RUN) zb export $(STARTER)/strong --out $(STARTER)/teacher.onnx --set "input_size=[448,448]"
	$(TRAIN) starter --out $(STARTER)/small --minutes 30 $(SMALL) --set start_from=starter
	$(TRAIN) starter --out $(STARTER)/full --minutes 28 --set start_from=$(STARTER)/small \
	  --teacher $(STARTER)/teacher.onnx --unlabelled "$(FOLIAGE)"
	$(RUN) zb export $(STARTER)/strong --out $(STARTER)/strong-starter.onnx --weights $(STARTER)/strong-starter.safetensors \
	  --set score_threshold=0.4 --set class_thresholds.cluster=0.45
	$(RUN) zb export $(STARTER)/full --half --out $(STARTER)/starter.onnx --weights $(STARTER)/starter.safetensors \
	  --int8 $(STARTER)/val/annotations.json --set class_thresholds.cluster=0.45 --set class_thresholds.retained=0.4
