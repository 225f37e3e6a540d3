# Environments and downloads live outside the checkout, so a second run and a second clone are quick.
SUBTONE_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/subtone
export SUBTONE_CACHE
# Tests start hundreds of processes, and without cached bytecode each would compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE
PYTHON ?= python3
DATA ?= ../shared/data
RESULTS ?= $(SUBTONE_CACHE)/tagging-results

ENVS := $(SUBTONE_CACHE)/envs/$(firstword $(shell pwd | cksum))
UV := $(SUBTONE_CACHE)/uv/bin/uv
SERVE := $(ENVS)/serve/bin
DEV := $(ENVS)/dev/bin
PEERS := $(ENVS)/peers/bin
TAGGING_PEERS := $(ENVS)/tagging-peers/bin
HTTP_PEERS := $(ENVS)/http-peers/bin
install = $(UV) venv --quiet --allow-existing --python $(PYTHON) $(@D) && $(UV) pip install --quiet --python $(@D) $(1) && touch $@

MORE_BENCHES := bench-features bench-drift bench-justification bench-change bench-experts bench-corrections bench-language
.PHONY: demo test lint kafka check-kubernetes chaos plot results starters schemas constraints env
.PHONY: bench bench-http bench-loop bench-tagging $(MORE_BENCHES)

demo: $(ENVS)/serve/ready
	@$(SERVE)/subtone demo

# Four workers suit even two cores, since many tests spend their time waiting for a broker.
test: lint
	UV=$(UV) $(DEV)/pytest -q -n 4 --dist loadgroup $(ARGS)

lint: $(ENVS)/dev/ready
	$(DEV)/ruff check --no-cache .
	$(DEV)/ruff format --no-cache --check .
	$(DEV)/mypy --cache-dir $(ENVS)/mypy
	$(DEV)/lint-imports --no-cache

kafka:
	@$(PYTHON) -m deploy.kafka $(PORT)

# ARGS may name an overlay. It is applied to an API server of its own, never to a cluster of yours.
check-kubernetes: $(ENVS)/dev/ready
	$(DEV)/python -m deploy.check_kubernetes $(ARGS)

chaos: $(ENVS)/dev/ready
	$(DEV)/python -m benchmarks.chaos $(ARGS)

bench: $(ENVS)/dev/ready $(ENVS)/peers/ready
	$(DEV)/python -m benchmarks.speed $(DATA) $(PEERS)/python $(ARGS)

# About two minutes, once the first run has trained the two models.
bench-http: $(ENVS)/dev/ready $(ENVS)/http-peers/ready
	$(DEV)/python -m benchmarks.serving $(DATA) $(HTTP_PEERS)/python $(SUBTONE_CACHE)/http-models $(ARGS)

bench-loop: $(ENVS)/dev/ready
	$(DEV)/python -m benchmarks.closed_loop $(DATA) $(ARGS)

# Hours in all. Each result is kept in RESULTS, so a run goes on where the last one stopped. Some ARGS:
#   --sets banking77 clinc150-ten --contenders subtone rebuilt svm, --again, --print-only, --trial, --help
bench-tagging: $(ENVS)/dev/ready $(ENVS)/tagging-peers/ready
	$(DEV)/python -m benchmarks.tagging $(DATA) $(TAGGING_PEERS)/python $(RESULTS) $(ARGS)

$(MORE_BENCHES): bench-%: $(ENVS)/dev/ready
	$(DEV)/python -m benchmarks.$* $(DATA) $(ARGS)

plot: $(ENVS)/dev/ready
	$(DEV)/python -m benchmarks.plot

results: $(ENVS)/dev/ready $(ENVS)/peers/ready
	$(DEV)/python -m benchmarks.quality $(DATA) $(PEERS)/python $(ARGS)

starters: $(ENVS)/dev/ready
	$(DEV)/python -m subtone_training.release.starters $(DATA) $(ARGS)

schemas: $(ENVS)/dev/ready
	$(DEV)/python -m subtone_schemas.json_schema schemas/json

constraints: $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group dev pyproject.toml -o constraints.txt $(ARGS)

# Prints the folder to put on PATH: export PATH="$(make -s env):$PATH"
env: $(ENVS)/dev/ready
	@echo $(DEV)

$(UV):
	@$(PYTHON) -m venv $(SUBTONE_CACHE)/uv && $(SUBTONE_CACHE)/uv/bin/pip install --quiet uv

$(ENVS)/serve/ready: pyproject.toml constraints.txt | $(UV)
	@echo "Setting up $(@D)" >&2
	@$(call install,-c constraints.txt -e .)

$(ENVS)/dev/ready: pyproject.toml constraints.txt | $(UV)
	@echo "Setting up $(@D)" >&2
	@$(call install,-c constraints.txt -e ".[train$(comma)registry$(comma)index$(comma)aws$(comma)linguistics]" --group dev)

$(ENVS)/peers/ready: benchmarks/peers/requirements.txt | $(UV)
	@echo "Setting up $(@D)" >&2
	@$(call install,-r $<)

$(ENVS)/tagging-peers/ready: benchmarks/peers/tagging/requirements.txt | $(UV)
	@echo "Setting up $(@D)" >&2
	@$(call install,-r $<)

$(ENVS)/http-peers/ready: benchmarks/peers/inference/requirements.txt | $(UV)
	@echo "Setting up $(@D)" >&2
	@$(call install,-r $<)

comma := ,
