# Installs what the goals need. This happens while make reads its files, since pkg-config is asked then too.

GOALS := $(or $(MAKECMDGOALS),all)
NEEDS := $(if $(filter-out clean help uninstall dist,$(GOALS)),build) $(if $(filter test test-% soak screenshot,$(GOALS)),test) \
	$(if $(filter test-engines% test-guest,$(GOALS)),engines) $(if $(filter fuzz fuzzers,$(GOALS)),fuzz) \
	$(filter bench screenshot dist deb wheel,$(GOALS)) $(if $(filter lint lint-% tidy/% format,$(GOALS)),lint)
DRY_RUN := $(findstring n,$(firstword -$(MAKEFLAGS)))

ifeq ($(DRY_RUN),)
$(shell CC='$(CC)' PYTHON='$(PYTHON)' sh scripts/require.sh $(NEEDS) >&2)
ifneq ($(.SHELLSTATUS),0)
$(error packages are missing)
endif
endif

# Parallel unless told otherwise with -j, or if `clean` would race with the other goals.
ifeq ($(MAKELEVEL)$(filter clean,$(GOALS)),0)
MAKEFLAGS += -j$(shell nproc)
endif
