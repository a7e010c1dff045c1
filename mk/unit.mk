# Unit tests in C, which need no host. The C files of each of these folders make one program, whose main runs every
# UNIT_TEST in them. `make test-unit ONLY='*lane*'` selects tests by name.

UNIT_FOLDERS := $(foreach folder,base schemas model bus host support,$(if $(wildcard tests/$(folder)/*.c),$(folder)))
UNIT_RUNS := $(UNIT_FOLDERS:%=test-unit/%)
UNIT_USES_host := host/ledger host/store formats
UNIT_USES_support := support formats
UNIT_DEPS_support := libcurl expat

.PHONY: test-unit $(UNIT_RUNS)

test test-unit: $(UNIT_RUNS)
$(UNIT_RUNS): test-unit/%: $(BUILD)/tests/unit-%
	@said=$$($< $(if $(ONLY),'$(ONLY)') 2>&1) || { printf '%s\n' "$$said" >&2; false; } && \
		printf '%s\n' "$$said" | sed -n 's/^\[  PASSED  \]/  TEST $*:/p'

$(UNIT_FOLDERS:%=$(BUILD)/tests/unit-%): $(BUILD)/tests/unit-%: $$(call own_objects,tests/$$* tests/unit) \
		$$(call objects,$$(UNIT_USES_$$*)) $(LIBRARY_OBJECTS)
	$(call say,LINK); $(LINK) $^ $(call libs,cmocka $(PROGRAM_DEPS) $(UNIT_DEPS_$*)) -o $@
