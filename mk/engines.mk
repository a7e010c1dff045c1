# Tests against other people's servers. Slurm 22.05 is the machine's, 24.11 comes from Debian 13 and the rest from
# conda-forge; those are kept outside the checkout. Each file of tests gets a network of its own.
# `make test-engines/test_slurm.py` runs one, and `make test-engines/24.11/test_slurm.py` runs it on that Slurm.

ENGINES ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/berth/engines
MOTO_SERVER ?= $(ENGINES)/moto/bin/moto_server
KUBERNETES_BIN ?= $(ENGINES)/kubernetes/bin
ENGINE_TESTS := $(patsubst tests/engines/%,test-engines/%,$(wildcard tests/engines/test_*.py))

.PHONY: test-engines $(ENGINE_TESTS)

test-engines: $(ENGINE_TESTS)

$(filter-out %/test_campaign.py,$(ENGINE_TESTS)): $(MOTO_SERVER) $(KUBERNETES_BIN)/kube-apiserver

$(ENGINE_TESTS): test-engines/%: all
	BERTH_BUILD=$(abspath $(BUILD)) BERTH_MOTO_SERVER=$(abspath $(MOTO_SERVER)) \
		PATH="$$PATH:/usr/sbin:$(abspath $(KUBERNETES_BIN))" sh tests/engines/isolate.sh \
		$(PYTHON) -B -m pytest -q -p no:cacheprovider tests/engines/$* $(ARGS)

from_conda = @command -v micromamba >/dev/null || { echo 'berth: install micromamba, or set $(1)' >&2; false; }; \
	micromamba create -q -y -p $(abspath $(ENGINES))/$(2) -c conda-forge $(3)

$(ENGINES)/moto/bin/moto_server:
	$(call from_conda,MOTO_SERVER to the moto_server of moto 5.1,moto,'moto=5.1' flask flask-cors)

# After moto, since both would lock one package cache.
$(ENGINES)/kubernetes/bin/kube-apiserver: | $(MOTO_SERVER)
	$(call from_conda,KUBERNETES_BIN to a folder with etcd and Kubernetes 1.34,kubernetes,\
		'kubernetes-server=1.34' 'kubernetes-client=1.34' etcd)

SLURM_ROOT ?= $(ENGINES)/slurm-24.11
NEW_SLURM_TESTS := $(patsubst tests/engines/%,test-engines/24.11/%,$(wildcard tests/engines/test_slurm*.py))

.PHONY: $(NEW_SLURM_TESTS)

test-engines: $(NEW_SLURM_TESTS)

$(NEW_SLURM_TESTS): test-engines/24.11/%: all | $(SLURM_ROOT)
	BERTH_BUILD=$(abspath $(BUILD)) PATH="$$PATH:/usr/sbin" sh tests/engines/with_slurm.sh $(abspath $(SLURM_ROOT)) \
		sh tests/engines/isolate.sh $(PYTHON) -B -m pytest -q -p no:cacheprovider tests/engines/$* $(ARGS)

$(SLURM_ROOT):
	PATH="$$PATH:/usr/sbin" sh tests/engines/install_slurm.sh $(abspath $@)
