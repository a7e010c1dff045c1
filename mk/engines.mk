# Tests against other people's servers, which come from conda-forge and are kept outside the checkout.

ENGINES ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/berth/engines
MOTO_SERVER ?= $(ENGINES)/moto/bin/moto_server

.PHONY: test-engines

test-engines: all $(MOTO_SERVER)
	BERTH_BUILD=$(abspath $(BUILD)) BERTH_MOTO_SERVER=$(abspath $(MOTO_SERVER)) \
		$(PYTHON) -B -m pytest -q tests/engines $(ARGS)

$(ENGINES)/moto/bin/moto_server:
	@command -v micromamba >/dev/null || { echo 'berth: install micromamba, or set MOTO_SERVER to the moto_server' \
		'of moto 5.1 with flask and flask-cors' >&2; false; }
	micromamba create -q -y -p $(abspath $(ENGINES))/moto -c conda-forge 'moto=5.1' flask flask-cors
