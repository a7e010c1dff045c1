# What an operator needs: the unit, man pages, completion and engine files of an installation, a tarball and a .deb.

PACKAGE_DIR ?= $(BUILD)
SHARED_FILES := berth.cfg $(patsubst packaging/%,%,$(shell find packaging/slurm packaging/kubernetes -type f))
COMMAND_NAMES = $(shell grep -o ' X([a-z]*)' cli/command.h | tr -d 'X()')
UNIT := lib/systemd/system/berth.service
COMPLETION := share/bash-completion/completions/berth
# PREFIX as the replacement of a sed command in single quotes, and with the % that systemd would expand doubled.
UNIT_PREFIX = $(subst %,%%,$(subst ','\'',$(subst |,\|,$(subst &,\&,$(PREFIX)))))
in_scratch = set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT

.PHONY: install-share uninstall-share dist deb

install: install-share
install-share: all
	$(check_prefix)
	$(in_scratch); $(PYTHON) -B packaging/manual.py $(BUILD)/bin/berth docs/configuration.md "$$scratch"; \
		$(INSTALL) -D -m 644 -t $(ROOT)/share/man/man1 "$$scratch"/*.1; \
		$(INSTALL) -D -m 644 -t $(ROOT)/share/man/man5 "$$scratch"/*.5; \
		$(INSTALL) -D -m 644 "$$scratch/berth" $(ROOT)/$(COMPLETION)
	for file in $(SHARED_FILES); do $(INSTALL) -D -m 644 packaging/$$file $(ROOT)/share/berth/$$file || exit; done
	$(INSTALL) -D -m 644 packaging/berth.service.in $(ROOT)/$(UNIT)
	sed -i 's|@PREFIX@|$(UNIT_PREFIX)|' $(ROOT)/$(UNIT)

uninstall: uninstall-share
uninstall-share:
	$(check_prefix)
	rm -f $(foreach file,$(UNIT) $(COMPLETION) $(SHARED_FILES:%=share/berth/%) share/man/man1/berth.1 \
		$(COMMAND_NAMES:%=share/man/man1/berth-%.1) share/man/man5/berth.cfg.5,$(ROOT)/$(file))
	[ ! -d $(ROOT)/share/berth ] || find $(ROOT)/share/berth -type d -empty -delete

# git takes the order, times and modes from the commit, so one commit always gives the same bytes.
dist:
	@[ -e .git ] || { echo 'berth: make dist packs a commit, so it needs a git clone' >&2; false; }
	@git diff --quiet HEAD || echo 'berth: changes that are not committed are left out' >&2
	mkdir -p '$(PACKAGE_DIR)'
	git -c tar.umask=022 archive --prefix=berth-$(VERSION)/ -o '$(PACKAGE_DIR)/berth-$(VERSION).tar.gz' HEAD

deb: all
	@$(in_scratch); $(MAKE) -s -o all install PREFIX=/usr DESTDIR="$$scratch/debian/berth"; \
		sh packaging/debian/build.sh "$$scratch" $(VERSION) '$(PACKAGE_DIR)'
