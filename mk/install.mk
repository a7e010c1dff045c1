# `make install` and `make uninstall`.
# The folders under PREFIX are fixed, since the program, its plugins and berth.pc find each other by relative paths.

PREFIX ?= /usr/local
INSTALL ?= install
VERSION = $(shell sed -n 's/^.define BERTH_VERSION "\(.*\)"/\1/p' base/version.h)
ROOT = '$(subst ','\'',$(DESTDIR)$(PREFIX))'
HEADERS := $(wildcard include/berth/*.h) $(BUILD)/include/berth/messages.h
LIBRARY_NAMES := berth berth-support
PLUGIN_FILES := $(PLUGINS:%=%.so) berth-shim
# The chart has a link to packaging/kubernetes, which is installed as a copy, so that the chart can be moved.
SHARED_FILES := berth.cfg $(patsubst packaging/%,%,$(shell find -L $(addprefix packaging/,slurm kubernetes helm monitoring) -type f))
COMMAND_NAMES = $(shell grep -o ' X([a-z]*)' cli/common/common.h | tr -d 'X()')
UNIT := lib/systemd/system/berth.service
COMPLETION := share/bash-completion/completions/berth
# PREFIX as the replacement of a sed command in single quotes, and with the % that systemd would expand doubled.
UNIT_PREFIX = $(subst %,%%,$(subst ','\'',$(subst |,\|,$(subst &,\&,$(PREFIX)))))
in_scratch = set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT

.PHONY: install uninstall

# A shell does not expand the ~ of PREFIX=~/x everywhere, and a folder of that name is never what was meant.
check_prefix = $(if $(filter /%,$(firstword $(PREFIX))),,$(error PREFIX must be an absolute path, not "$(PREFIX)"))

install: all
	$(check_prefix)
	$(INSTALL) -D -m 755 -t $(ROOT)/bin $(BUILD)/bin/berth
	$(INSTALL) -D -m 644 -t $(ROOT)/lib $(LIBRARY) $(SUPPORT)
	for name in $(LIBRARY_NAMES); do ln -sf lib$$name.so.1 $(ROOT)/lib/lib$$name.so && \
		$(INSTALL) -D -m 644 packaging/$$name.pc.in $(ROOT)/lib/pkgconfig/$$name.pc && \
		sed -i 's/@VERSION@/$(VERSION)/' $(ROOT)/lib/pkgconfig/$$name.pc || exit; done
	$(INSTALL) -D -m 755 -t $(ROOT)/lib/berth $(PLUGIN_FILES:%=$(BUILD)/lib/berth/%)
	$(INSTALL) -D -m 644 -t $(ROOT)/include/berth $(HEADERS)
	$(INSTALL) -D -m 644 -t $(ROOT)/$(PYTHON_LIB)/berth $(PYTHON_PACKAGE)
	$(in_scratch); $(PYTHON) -B packaging/manual.py $(BUILD)/bin/berth docs/operators/configuration.md "$$scratch"; \
		$(INSTALL) -D -m 644 -t $(ROOT)/share/man/man1 "$$scratch"/*.1; \
		$(INSTALL) -D -m 644 -t $(ROOT)/share/man/man5 "$$scratch"/*.5; \
		$(INSTALL) -D -m 644 "$$scratch/berth" $(ROOT)/$(COMPLETION)
	for file in $(SHARED_FILES); do $(INSTALL) -D -m 644 packaging/$$file $(ROOT)/share/berth/$$file || exit; done
	$(INSTALL) -D -m 644 packaging/berth.service.in $(ROOT)/$(UNIT)
	sed -i 's|@PREFIX@|$(UNIT_PREFIX)|' $(ROOT)/$(UNIT)

uninstall:
	$(check_prefix)
	rm -f $(foreach file,bin/berth \
		$(foreach name,$(LIBRARY_NAMES),lib/lib$(name).so.1 lib/lib$(name).so lib/pkgconfig/$(name).pc) \
		$(PLUGIN_FILES:%=lib/berth/%) $(addprefix include/berth/,$(notdir $(HEADERS))) \
		$(PYTHON_FILES:%=$(PYTHON_LIB)/berth/%) $(UNIT) $(COMPLETION) $(SHARED_FILES:%=share/berth/%) share/man/man1/berth.1 \
		$(COMMAND_NAMES:%=share/man/man1/berth-%.1) share/man/man5/berth.cfg.5,$(ROOT)/$(file))
	rm -rf $(ROOT)/$(PYTHON_LIB)/berth/__pycache__
	for folder in $(ROOT)/$(PYTHON_LIB)/berth $(ROOT)/lib/berth $(ROOT)/include/berth $(ROOT)/share/berth; do \
		[ ! -d "$$folder" ] || find "$$folder" -type d -empty -delete; done
