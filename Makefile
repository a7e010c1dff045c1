# `make` builds build/bin/berth. The build tree has the layout of an installation, so plugins are found the same way.
# `make help` lists the other goals.

BUILD ?= build
PYTHON ?= /usr/bin/python3
CFLAGS ?= -O2 -g

# SANITIZE=1 gives any goal a build of its own, under AddressSanitizer and UndefinedBehaviorSanitizer.
ifeq ($(SANITIZE),1)
override BUILD := $(BUILD)/sanitize
override CFLAGS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
# GLib's own allocator would hide errors from the sanitizer.
export G_SLICE := always-malloc
export G_DEBUG := gc-friendly
# GCC 12's sanitizer misjudges some blocks of thread-local storage in loaded libraries, and its leak check then crashes.
export ASAN_OPTIONS := allocator_may_return_null=1:intercept_tls_get_addr=0
export UBSAN_OPTIONS := print_stacktrace=1
endif
unexport SANITIZE

include mk/setup.mk
MAKEFLAGS += --no-builtin-rules --no-print-directory

LIBRARY_DEPS := libzmq msgpack glib-2.0 jansson
PROGRAM_DEPS := $(LIBRARY_DEPS) sqlite3 libpq zlib libconfig yaml-0.1
SUPPORT_DEPS := glib-2.0 jansson yaml-0.1 libcurl expat
DEPS_OF_exec-kubernetes := libcurl jansson
DEPS_OF_exec-slurm := jansson gio-2.0
DEPS_OF_web := libmicrohttpd
PLUGINS := $(notdir $(wildcard plugins/*))

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla -Werror
DEP_FLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PROGRAM_DEPS) $(SUPPORT_DEPS) 2>/dev/null))
# Plugins get only the public headers.
PUBLIC_FLAGS := -std=c11 -D_GNU_SOURCE -Iinclude -I$(BUILD)/include $(DEP_FLAGS)
PRIVATE_FLAGS := -I. -I$(BUILD)/gen
COMPILE = $(CC) $(PUBLIC_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -pthread -fPIC -fvisibility=hidden \
	-fno-semantic-interposition -fno-plt -fno-strict-aliasing $(COMPILE_LTO) -MMD -MP
LINK = $(CC) $(CFLAGS) $(LDFLAGS) -pthread -Wl,--as-needed
libs = $(shell pkg-config --libs $(1)) -lm
# The objects of the files directly in these folders, and of all files below them.
own_objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(addsuffix /*.c,$(1))))
objects = $(call own_objects,$(foreach folder,$(1),$(folder) $(folder)/* $(folder)/*/*))
say = @echo '  $(1) $@'; mkdir -p $(@D)

SCHEMAS := $(wildcard schemas/*.py schemas/*.json schemas/*/*.json)
GENERATED := $(BUILD)/include/berth/messages.h $(BUILD)/gen/codec_tables.h
LIBRARY_OBJECTS := $(call objects,base schemas model bus) $(BUILD)/obj/codec_tables.o
LIBRARY := $(BUILD)/lib/libberth.so.1
SUPPORT := $(BUILD)/lib/libberth-support.so.1

# The path of a round crosses many small files, so the build with the default CFLAGS inlines between them.
ifeq ($(origin CFLAGS),file)
$(LIBRARY_OBJECTS) $(call objects,host): COMPILE_LTO := -flto=auto
LINK += -flto=auto
endif

.PHONY: all run demo-cloud help clean
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:

all: $(BUILD)/bin/berth $(PLUGINS:%=$(BUILD)/lib/berth/%.so) $(BUILD)/lib/berth/berth-shim

run: all
	@bash examples/demo/run.sh $(BUILD)/bin/berth

demo-cloud: all
	@PYTHON='$(PYTHON)' bash examples/demo-cloud/run.sh $(BUILD)/bin/berth

help:
	@echo 'make                builds $(BUILD)/bin/berth and its plugins'
	@echo 'make install        copies them, the libraries, the unit and the man pages to PREFIX ($(PREFIX)), under DESTDIR if given'
	@echo 'make uninstall      removes them again'
	@echo 'make dist           packs the last commit as a source tarball in $(BUILD)'
	@echo 'make deb            makes a Debian package in $(BUILD)'
	@echo 'make wheel          packs the Python package as a wheel in $(BUILD)'
	@echo 'make run            shows three teams sharing this machine'
	@echo 'make demo-cloud     shows a Capacity Block, spot and on-demand machines in a fake EC2'
	@echo "make test           runs the tests; ARGS='-k journal' selects some"
	@echo 'make test-sanitize  runs them under AddressSanitizer and UndefinedBehaviorSanitizer'
	@echo "make test-engines   runs the tests against real Slurm and Kubernetes servers and moto; needs root"
	@echo "make test-guest     runs the tests of cgroups in an emulated machine; needs root"
	@echo 'make test-threads   runs the tests that cross threads under ThreadSanitizer'
	@echo 'make fuzz           runs the fuzzers, each for FUZZ_SECONDS; FUZZ=ledger selects one'
	@echo 'make soak           runs the tests with the long campaigns'
	@echo 'make record-interface  records the C API, messages, flags and keys that later releases must keep'
	@echo 'make screenshot     draws docs/operators/dashboard.png again'
	@echo 'make bench          runs the benchmarks'
	@echo 'make lint           checks format, static analysis, types and generated docs'
	@echo 'make format         formats the C files and the dashboard'
	@echo 'make clean          deletes $(BUILD)'

clean:
	rm -rf $(BUILD)

generate = $(call say,GEN ); $(PYTHON) -B schemas/generate.py $(1) > $@
$(BUILD)/include/berth/messages.h: $(SCHEMAS)
	$(call generate,header)
$(BUILD)/gen/codec_tables.h: $(SCHEMAS)
	$(call generate,declarations)
$(BUILD)/gen/codec_tables.c: $(SCHEMAS)
	$(call generate,tables)
docs/plugins/messages.md: $(SCHEMAS)
	$(call generate,reference)

# Each file becomes a string: cli/templates/test.sh is template_test_sh.
$(BUILD)/gen/templates.h: $(sort $(wildcard cli/templates/*.* cli/templates/python/*.*))
	$(call say,GEN ); for file in $^; do \
		echo "static const char template_$$(basename $$file | tr . _)[] ="; \
		sed 's/[\\"?]/\\&/g; s/.*/"&\\n"/' $$file; echo ';'; done > $@
$(BUILD)/obj/cli/plugin_new.o tidy/cli/plugin_new.c: $(BUILD)/gen/templates.h

$(BUILD)/obj/codec_tables.o: $(BUILD)/gen/codec_tables.c $(GENERATED)
	$(call say,CC  ); $(COMPILE) $(PRIVATE_FLAGS) -c $< -o $@
$(BUILD)/obj/plugins/%.o: plugins/%.c | $(GENERATED)
	$(call say,CC  ); $(COMPILE) -c $< -o $@
$(BUILD)/obj/%.o: %.c | $(GENERATED)
	$(call say,CC  ); $(COMPILE) $(PRIVATE_FLAGS) -c $< -o $@

$(LIBRARY): $(LIBRARY_OBJECTS) mk/libberth.map
	$(call say,LINK); $(LINK) -shared -Wl,-soname,$(@F),--version-script=mk/libberth.map,-Bsymbolic-functions \
		$(LIBRARY_OBJECTS) $(call libs,$(LIBRARY_DEPS)) -o $@
	@ln -sf $(@F) $(@D)/libberth.so

# Of formats/, the linker keeps only what the library's exports reach.
$(call objects,formats): COMPILE += -ffunction-sections -fdata-sections
$(SUPPORT): $(call objects,support formats) $(LIBRARY) mk/libberth-support.map
	$(call say,LINK); $(LINK) -shared -Wl,-soname,$(@F),--version-script=mk/libberth-support.map,--gc-sections \
		-Wl,-rpath,'$$ORIGIN' $(filter-out %.map,$^) $(call libs,$(SUPPORT_DEPS)) -o $@
	@ln -sf $(@F) $(@D)/libberth-support.so

$(BUILD)/bin/berth: $(call own_objects,cli cli/common) $(call objects,simulator host formats) $(LIBRARY_OBJECTS)
	$(call say,LINK); $(LINK) $^ $(call libs,$(PROGRAM_DEPS)) -o $@

# The dashboard's files go into the plugin, as pairs of a path and a text. A folder changes when a file leaves it.
WEB_FILES := $(sort $(shell find plugins/web/assets -name '*.html' -o -name '*.css' -o -name '*.js' -o -name '*.svg'))
$(BUILD)/gen/web_files.c: $(WEB_FILES) $(shell find plugins/web/assets -type d)
	$(call say,GEN ); { echo 'const char *const web_files[] = {'; for file in $(WEB_FILES); do \
		echo "\"$${file#plugins/web/assets}\", \"\""; od -An -v -tx1 $$file | sed 's/ /\\x/g; s/.*/"&"/'; echo ,; \
		done; echo '0};'; } > $@
$(BUILD)/obj/web_files.o: $(BUILD)/gen/web_files.c
	$(call say,CC  ); $(COMPILE) -c $< -o $@
$(BUILD)/lib/berth/web.so: $(BUILD)/obj/web_files.o

# A plugin depends only on those libraries that it calls.
$(BUILD)/lib/berth/%.so: $$(call own_objects,plugins/$$*) $(SUPPORT) $(LIBRARY)
	$(call say,LINK); $(LINK) -shared -Wl,-rpath,'$$ORIGIN/..' $^ $(call libs,glib-2.0 $(DEPS_OF_$*)) -o $@

$(BUILD)/lib/berth/berth-shim: $(call objects,plugins/exec-local/shim) $(addprefix $(BUILD)/obj/plugins/exec-local/,cgroup.o devices.o) \
		$(BUILD)/obj/bus/output/file.o
	$(call say,LINK); $(LINK) $^ $(call libs,glib-2.0) -o $@

include mk/python.mk mk/install.mk mk/package.mk mk/test.mk mk/unit.mk mk/engines.mk mk/helm.mk mk/guest.mk mk/threads.mk mk/fuzz.mk mk/lint.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
