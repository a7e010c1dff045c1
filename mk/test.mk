# Tests and benchmarks. ARGS goes to pytest or to the benchmark: make test ARGS='-k journal'.

WORKERS ?= 3
TEST_PLUGINS := $(patsubst tests/doubles/%.c,$(BUILD)/tests/%.so,$(wildcard tests/doubles/*.c))
AUDITS := $(BUILD)/bin/promises $(BUILD)/bin/oracle

.PHONY: test test-sanitize soak record-interface screenshot bench

test: all $(AUDITS) $(TEST_PLUGINS) $(BUILD)/tests/nvml/libnvidia-ml.so.1 $(BUILD)/tests/faults.so
	BERTH_BUILD=$(abspath $(BUILD)) $(PYTHON) -B -m pytest -q -n $(WORKERS) $(ARGS)

test-sanitize:
	$(MAKE) test SANITIZE=1

soak:
	BERTH_SOAK=1 BERTH_SOAK_KILLS=$${BERTH_SOAK_KILLS:-1000} $(MAKE) test
	BERTH_SOAK=1 $(MAKE) test-engines/test_campaign.py ARGS='-n $(WORKERS)'

record-interface: all
	BERTH_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(PYTHON) -B -m released

screenshot: all
	BERTH_BUILD=$(abspath $(BUILD)) $(PYTHON) -B tests/screenshot.py docs/operators/dashboard.png
	pngquant --force --strip --nofs --ext .png 64 docs/operators/dashboard.png

bench: all $(BUILD)/bench/floor $(BUILD)/bench/published_best_fit.so \
		$(patsubst %,$(BUILD)/bench/slow-%.so,fair-share flavor-assigner preemptor placer fleet-manager)
	PYTHONPATH=$(abspath $(BUILD))/$(PYTHON_LIB) $(PYTHON) -B bench/run.py --build $(BUILD) $(ARGS)

$(BUILD)/obj/tests/doubles/%.o: tests/doubles/%.c | $(GENERATED)
	$(call say,CC  ); $(COMPILE) -c $< -o $@
$(BUILD)/tests/%.so: $(BUILD)/obj/tests/doubles/%.o $(LIBRARY)
	$(call say,LINK); $(LINK) -shared -Wl,-rpath,'$$ORIGIN/../lib' $^ $(call libs,glib-2.0) -o $@

$(BUILD)/tests/nvml/libnvidia-ml.so.1: $(BUILD)/obj/tests/doubles/system/nvml.o
	$(call say,LINK); $(LINK) -shared $^ -o $@

# Never sanitized, since it runs before a sanitizer has started.
$(BUILD)/tests/faults.so: tests/doubles/system/faults.c
	$(call say,CC  ); $(CC) -std=c11 -D_GNU_SOURCE $(WARNINGS) -fPIC -shared $< -o $@

# They lie beside the program, to find the plugins as that does.
$(AUDITS): $(BUILD)/bin/%: $$(call objects,tests/$$* simulator/replay host formats) $(LIBRARY_OBJECTS)
	$(call say,LINK); $(LINK) $^ $(call libs,$(PROGRAM_DEPS)) -o $@

$(BUILD)/bench/floor: $(BUILD)/obj/bench/floor.o
	$(call say,LINK); $(LINK) $^ $(call libs,libzmq msgpack) -o $@

$(BUILD)/bench/slow-%.so: $(BUILD)/obj/bench/slow.o $$(call own_objects,plugins/$$*) $(SUPPORT) $(LIBRARY)
	$(call say,LINK); $(LINK) -shared -Wl,-rpath,'$$ORIGIN/../lib' $^ $(call libs,glib-2.0 $(DEPS_OF_$*)) \
		-Wl,--wrap=berth_visit_proposals,--wrap=berth_publish,--wrap=berth_request -o $@

$(BUILD)/bench/%.so: $(BUILD)/obj/bench/%.o $(LIBRARY)
	$(call say,LINK); $(LINK) -shared -Wl,-rpath,'$$ORIGIN/../lib' $^ -o $@
