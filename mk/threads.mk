# The tests that cross threads, in a build of their own under ThreadSanitizer.

THREADED := $(addprefix tests/,host/test_journal host/test_recovery host/test_holders host/test_plugins \
	plugins/test_exec_local plugins/test_fleet support/test_credentials)
.PHONY: test-threads
test-threads:
	G_SLICE=always-malloc TSAN_OPTIONS=suppressions=$(abspath tests/doubles/system/threads.supp) $(MAKE) test BUILD=$(BUILD)/threads \
		CFLAGS='-O0 -g -fsanitize=thread -include tests/doubles/system/threads.h' ARGS="$(or $(ARGS),$(THREADED:%=%.py))"
