# Every target sets up what it needs, in a virtual environment of its own.
VENV ?= .venv
PYTHON ?= python3
JOBS ?= $(shell nproc)
WERROR ?= OFF
export PATH := $(abspath $(VENV))/bin:$(PATH)

SOURCES = $(shell find headers native src tests -name '*.h' -o -name '*.c' -o -name '*.cpp')
CTEST = ctest --output-on-failure -j $(JOBS) --test-dir

# $(call compile,folder under build/,CMake's options,the build tool's options)
define compile
@cmake -S . -B build/$(1) -G Ninja --log-level=WARNING -DACLNN_OPS_TESTS=ON \
	-DACLNN_OPS_WERROR=$(WERROR) $(2) >/dev/null
cmake --build build/$(1) -j $(JOBS) $(3)
endef

.PHONY: demo build test lint format asan tsan aarch64 compilers test-slow test-peers \
	test-install test-package wheel example test-example bench bench-sim soak clean

demo: TARGETS = cpu sim
demo: build
	python -m aclnn_ops demo $(ARGS)

# Builds the libraries into aclnn_ops/_lib. TARGETS=cpu or TARGETS=sim builds only that device.
build: $(VENV)/.has-build
	$(call compile,dev,,$(if $(TARGETS),--target core $(TARGETS)))
	@for part in source core $(or $(TARGETS),cpu sim); do \
		cmake --install build/dev --prefix $(CURDIR) --component $$part >/dev/null || exit; done

test: build $(VENV)/.has-test
	$(CTEST) build/dev
	python -m pytest -q -n $(JOBS) $(ARGS)

test-slow: build $(VENV)/.has-test
	python -m pytest -q -n $(JOBS) -m slow $(ARGS)

lint: $(VENV)/.has-lint
	ruff check .
	ruff format --check .
	mypy
	@clang-format --dry-run --Werror $(SOURCES)

format: $(VENV)/.has-lint
	ruff format .
	@clang-format -i $(SOURCES)

asan: $(VENV)/.has-build
	$(call compile,asan,'-DACLNN_OPS_SANITIZE=address;undefined')
	$(CTEST) build/asan

tsan: $(VENV)/.has-build
	$(call compile,tsan,-DACLNN_OPS_SANITIZE=thread)
	setarch -R $(CTEST) build/tsan

# Needs Debian's g++-aarch64-linux-gnu and qemu-user.
aarch64: $(VENV)/.has-build
	$(call compile,aarch64,--toolchain tests/native/aarch64.cmake)
	$(CTEST) build/aarch64

# Needs Debian's clang. GCC 10, the oldest that we support, comes from conda-forge.
compilers: $(VENV)/.has-wheel
	$(call compile,gcc10,--toolchain "$$(python tools/toolchain.py $$(uname -m) 10)")
	$(CTEST) build/gcc10
	$(call compile,clang,-DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++)
	$(CTEST) build/clang

test-peers: build $(VENV)/.has-test $(VENV)/.has-bench
	python -m pytest -q -m peers

# Writes both wheels into dist/. ARGS='--only aarch64' builds one.
wheel: $(VENV)/.has-wheel
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) python tools/wheels.py $(ARGS)

# Needs Debian's cmake.
test-install: $(VENV)/.has-test
	CMAKE_ARGS=-DACLNN_OPS_WERROR=$(WERROR) CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) \
		python -m pytest -q -n $(JOBS) tests/deployment/check_install.py $(ARGS)

test-package: $(VENV)/.has-test
	python -m pytest -q -s tests/deployment/check_package.py $(ARGS)

# The example has an environment of its own, to show that it needs no PyTorch.
example: TARGETS = cpu sim
example: build build/example/.ready
	PYTHONPATH=$(CURDIR) build/example/bin/python docs/examples/embedding_service.py $(ARGS)

test-example: build build/example/.ready
	build/example/bin/python -m pytest -q -s tests/deployment/check_service.py

bench: build $(VENV)/.has-bench
	python -m tests.benchmarks.speed $(ARGS)

bench-sim: build
	python -m tests.benchmarks.sim $(ARGS)

soak: build
	python -m tests.benchmarks.soak $(ARGS)

clean:
	rm -rf build aclnn_ops/_lib

$(VENV)/.has-pip:
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install -q 'pip>=25.1'
	@touch $@

$(VENV)/.has-%: pyproject.toml $(VENV)/.has-pip
	$(VENV)/bin/python -m pip install -q --group $*
	@touch $@

build/example/.ready: pyproject.toml $(VENV)/.has-pip
	$(PYTHON) -m venv --without-pip build/example
	$(VENV)/bin/python -m pip --python build/example/bin/python install -q --group example
	@touch $@
