# Fuzzing with libFuzzer. FUZZ chooses the targets, and FUZZ_SECONDS says how long each runs. Corpora grow from run to
# run, beside the programs; an input that fails is saved there too.

FUZZ ?= $(basename $(notdir $(wildcard fuzz/*.c)))
FUZZ_SECONDS ?= 600
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_FLAGS := -O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
# An input is small, so a huge allocation is a fault. g_error traps.
FUZZ_ENVIRONMENT := ASAN_OPTIONS=max_allocation_size_mb=256:handle_sigtrap=1 G_SLICE=always-malloc \
	LSAN_OPTIONS=suppressions=fuzz/leaks.supp:print_suppressions=0

.PHONY: fuzz fuzzers

fuzzers:
	@$(MAKE) BUILD=$(FUZZ_BUILD) CC=clang CFLAGS='$(FUZZ_FLAGS)' $(FUZZ:%=$(FUZZ_BUILD)/fuzz-%)

fuzz: $(FUZZ:%=fuzz-%)

$(FUZZ:%=fuzz-%): fuzz-%: fuzzers $(FUZZ_BUILD)/seeds
	@mkdir -p $(FUZZ_BUILD)/corpus/$*
	$(FUZZ_ENVIRONMENT) $(FUZZ_BUILD)/fuzz-$* \
		-max_total_time=$(FUZZ_SECONDS) -timeout=60 -max_len=8192 -print_final_stats=1 -dict=$(FUZZ_BUILD)/seeds/words \
		-artifact_prefix=$(FUZZ_BUILD)/$*- $(FUZZ_BUILD)/corpus/$* $(FUZZ_BUILD)/seeds/$*

$(FUZZ_BUILD)/seeds: fuzz/seeds.py $(SCHEMAS)
	$(call say,GEN ); $(PYTHON) -B fuzz/seeds.py $@

$(BUILD)/obj/fuzzed.a: $(call objects,simulator host formats) $(LIBRARY_OBJECTS)
	$(call say,AR  ); rm -f $@; $(AR) rcs $@ $^
$(BUILD)/fuzz-%: $(BUILD)/obj/fuzz/%.o $(BUILD)/obj/fuzzed.a
	$(call say,LINK); $(LINK) -fsanitize=fuzzer $(WRAP_$*) $^ $(call libs,$(PROGRAM_DEPS)) -o $@

WRAP_readers := -Wl,--wrap=text_file_read
