# What a plugin's author needs: an installation, and the templates of `berth plugin new`.
# The folders under PREFIX are fixed, since the program, its plugins and berth.pc find each other by relative paths.

PREFIX ?= /usr/local
INSTALL ?= install
VERSION = $(shell sed -n 's/^.define BERTH_VERSION "\(.*\)"/\1/p' host/host.h)
ROOT = '$(subst ','\'',$(DESTDIR)$(PREFIX))'
HEADERS := $(wildcard include/berth/*.h) $(BUILD)/include/berth/messages.h
PLUGIN_FILES := $(PLUGINS:%=%.so) berth-shim
TEMPLATES := $(sort $(wildcard cli/templates/*))

.PHONY: install uninstall

# A shell does not expand the ~ of PREFIX=~/x everywhere, and a folder of that name is never what was meant.
check_prefix = $(if $(filter /%,$(firstword $(PREFIX))),,$(error PREFIX must be an absolute path, not "$(PREFIX)"))

install: all
	$(check_prefix)
	$(INSTALL) -D -m 755 -t $(ROOT)/bin $(BUILD)/bin/berth
	$(INSTALL) -D -m 644 -t $(ROOT)/lib $(LIBRARY)
	ln -sf $(notdir $(LIBRARY)) $(ROOT)/lib/libberth.so
	$(INSTALL) -D -m 755 -t $(ROOT)/lib/berth $(PLUGIN_FILES:%=$(BUILD)/lib/berth/%)
	$(INSTALL) -D -m 644 -t $(ROOT)/include/berth $(HEADERS)
	$(INSTALL) -D -m 644 packaging/berth.pc.in $(ROOT)/lib/pkgconfig/berth.pc
	sed -i 's/@VERSION@/$(VERSION)/' $(ROOT)/lib/pkgconfig/berth.pc

uninstall:
	$(check_prefix)
	rm -f $(foreach file,bin/berth lib/$(notdir $(LIBRARY)) lib/libberth.so lib/pkgconfig/berth.pc \
		$(PLUGIN_FILES:%=lib/berth/%) $(addprefix include/berth/,$(notdir $(HEADERS))),$(ROOT)/$(file))
	for folder in $(ROOT)/lib/berth $(ROOT)/include/berth; do \
		[ ! -d "$$folder" ] || rmdir --ignore-fail-on-non-empty "$$folder"; done

# Each file becomes a string: cli/templates/test.sh is template_test_sh.
$(BUILD)/gen/templates.h: $(TEMPLATES)
	$(call say,GEN ); for file in $^; do \
		echo "static const char template_$$(basename $$file | tr . _)[] ="; \
		sed 's/[\\"?]/\\&/g; s/.*/"&\\n"/' $$file; echo ';'; done > $@
$(BUILD)/obj/cli/plugin_new.o tidy/cli/plugin_new.c: $(BUILD)/gen/templates.h
