# The Python package. It is built where Debian would install it, and the program finds it there.

PYTHON_LIB := lib/python3/dist-packages
PYTHON_FILES := $(notdir $(wildcard clients/python/berth/*.py)) py.typed messages.py
PYTHON_PACKAGE := $(PYTHON_FILES:%=$(BUILD)/$(PYTHON_LIB)/berth/%)

.PHONY: wheel

all: $(PYTHON_PACKAGE)

$(BUILD)/$(PYTHON_LIB)/berth/messages.py: $(SCHEMAS)
	$(call generate,python)
$(BUILD)/$(PYTHON_LIB)/berth/%: clients/python/berth/%
	$(call say,COPY); cp $< $@

wheel: $(PYTHON_PACKAGE)
	@$(in_scratch); mkdir "$$scratch/berth"; cp $^ "$$scratch/berth"; \
		sed 's/@VERSION@/$(VERSION)/' clients/python/pyproject.toml >"$$scratch/pyproject.toml"; \
		$(PYTHON) -B -m pip wheel -q --no-index --no-deps --no-build-isolation --no-cache-dir -w '$(PACKAGE_DIR)' "$$scratch"
	@echo '$(PACKAGE_DIR)/berth-$(VERSION)-py3-none-any.whl'
