# The tests that cross threads, in a build of their own under ThreadSanitizer.

THREADED := journal recovery holders plugins exec_local fleet credentials
.PHONY: test-threads
test-threads:
	G_SLICE=always-malloc TSAN_OPTIONS=suppressions=$(abspath tests/threads.supp) $(MAKE) test BUILD=$(BUILD)/threads \
		CFLAGS='-O0 -g -fsanitize=thread -include tests/threads.h' ARGS="$(or $(ARGS),$(THREADED:%=tests/test_%.py))"
