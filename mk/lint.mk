# Formatters and linters. `make tidy/host/journal.c` checks one file.

SOURCE_DIRS := $(wildcard base schemas include model bus formats support host simulator cli plugins examples bench fuzz \
	clients packaging scripts tests)
sources = $(sort $(shell find $(SOURCE_DIRS) -name '$(1)'))
C_FILES := $(call sources,*.[ch])
TIDY := $(addprefix tidy/,$(filter %.c,$(C_FILES)))
JAVASCRIPT := $(BUILD)/javascript
PRETTIER = $(JAVASCRIPT)/node_modules/.bin/prettier --config mk/javascript/prettier.json --log-level warn

# How far the analyzer follows one function. Its own default, 225000, takes more than twice as long.
ANALYZER_STEPS ?= 40000
ANALYSIS = -Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_STEPS)

.PHONY: lint lint-includes lint-format lint-tidy lint-python lint-javascript lint-shell lint-docs format $(TIDY)

lint: lint-includes lint-format lint-python lint-javascript lint-shell lint-docs lint-tidy

format: $(JAVASCRIPT)/installed
	@clang-format -i $(C_FILES)
	@$(PRETTIER) --write plugins/web/assets/*.js

lint-includes:
	@echo '  LINT includes'; $(PYTHON) -B scripts/includes.py

lint-format:
	@echo '  LINT clang-format'; clang-format --dry-run --Werror $(C_FILES)

lint-tidy: $(TIDY)
$(TIDY): tidy/%: $(GENERATED)
	@echo '  TIDY $*'; findings=$$(clang-tidy --quiet $* -- $(PUBLIC_FLAGS) $(PRIVATE_FLAGS) $(ANALYSIS) 2>&1) || \
		{ printf '%s\n' "$$findings" >&2; false; }

# mypy reads the package where it is built, since only there does it have its messages.
lint-python: $(PYTHON_PACKAGE)
	@echo '  LINT flake8'; $(PYTHON) -m flake8 $(SOURCE_DIRS)
	@echo '  LINT mypy'; $(PYTHON) -m mypy --cache-dir $(BUILD)/mypy --no-error-summary \
		$(filter %.py,$^) $(filter-out tests/% clients/%,$(call sources,*.py))

# These tools come from npm, since Debian 12's ESLint cannot parse `?.` and its TypeScript lacks parts of the DOM.
$(JAVASCRIPT)/installed: mk/javascript/package.json mk/javascript/package-lock.json
	@echo '  NPM  eslint prettier typescript'; mkdir -p $(@D) && cp $^ $(@D) && cd $(@D) && \
		npm ci --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel=error >&2 && touch $(@F)

# ESLint's configuration finds what it imports only from beside the tools.
lint-javascript: $(JAVASCRIPT)/installed
	@echo '  LINT prettier'; $(PRETTIER) --check plugins/web/assets/*.js
	@echo '  LINT eslint'; cp mk/javascript/eslint.config.mjs $(JAVASCRIPT) && \
		$(JAVASCRIPT)/node_modules/.bin/eslint -c $(JAVASCRIPT)/eslint.config.mjs plugins/web/assets
	@echo '  LINT tsc'; $(PYTHON) -B schemas/typescript.py > $(JAVASCRIPT)/messages.d.ts && \
		$(JAVASCRIPT)/node_modules/.bin/tsc --noEmit --allowJs --checkJs --strict --skipDefaultLibCheck --target es2022 \
		--module es2022 --lib es2022,dom,dom.iterable --typeRoots $(JAVASCRIPT)/none $(JAVASCRIPT)/messages.d.ts \
		plugins/web/assets/*.js

lint-shell:
	@echo '  LINT shellcheck'; shellcheck .ci/run $(addprefix tests/guest/,prepare boot main) \
		$(addprefix packaging/debian/,postinst prerm postrm) $(call sources,*.sh)

lint-docs:
	@echo '  LINT docs/plugins/messages.md'; $(PYTHON) -B schemas/generate.py reference | cmp -s - docs/plugins/messages.md || \
		{ echo 'docs/plugins/messages.md is out of date; run make -B docs/plugins/messages.md' >&2; false; }
