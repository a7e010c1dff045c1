# The source tarball and the Debian package.

PACKAGE_DIR ?= $(BUILD)

.PHONY: dist deb

# git takes the order, times and modes from the commit, so one commit always gives the same bytes.
dist:
	@[ -e .git ] || { echo 'berth: make dist packs a commit, so it needs a git clone' >&2; false; }
	@git diff --quiet HEAD || echo 'berth: changes that are not committed are left out' >&2
	mkdir -p '$(PACKAGE_DIR)'
	git -c tar.umask=022 archive --prefix=berth-$(VERSION)/ -o '$(PACKAGE_DIR)/berth-$(VERSION).tar.gz' HEAD

deb: all
	@$(in_scratch); $(MAKE) -s -o all install PREFIX=/usr DESTDIR="$$scratch/debian/berth"; \
		sh packaging/debian/build.sh "$$scratch" $(VERSION) '$(PACKAGE_DIR)'
