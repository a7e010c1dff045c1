# Tests that need a kernel of their own, in one boot of an emulated machine. It is made once, beside the other engines.

GUEST ?= $(ENGINES)/guest-$(firstword $(shell cksum tests/guest/prepare))
GUEST_JOB := $(BUILD)/guest

.PHONY: test-guest

test-engines: test-guest

# These boot it as a Node of Kubernetes.
KUBELET_TESTS := test-engines/test_kubelet.py test-engines/test_kubelet_interactive.py test-engines/test_whole_path.py
$(KUBELET_TESTS): export BERTH_GUEST = $(abspath $(GUEST))
$(KUBELET_TESTS): $(GUEST)/initrd
test-engines/test_kubelet.py: export BERTH_COREDNS = $(abspath $(ENGINES))/coredns/bin/coredns
test-engines/test_kubelet.py: $(ENGINES)/coredns/bin/coredns

$(ENGINES)/coredns/bin/coredns: | $(KUBERNETES_BIN)/kube-apiserver
	$(call from_conda,ENGINES to a folder with coredns/bin/coredns,coredns,coredns)

ifeq ($(SANITIZE),1)
# The sanitizers would need memory and threads that these tests count. The guest is made here, lest two makes make it at once.
test-guest: $(GUEST)/initrd
	$(MAKE) test-guest SANITIZE= BUILD=$(BUILD:/sanitize=)
else
test-guest: all $(BUILD)/tests/nvml/libnvidia-ml.so.1 $(GUEST)/initrd
	rm -rf $(GUEST_JOB) && mkdir -p $(GUEST_JOB)
	$(MAKE) -s install PREFIX=/usr/local DESTDIR=$(abspath $(GUEST_JOB))/installed
	cp tests/guest/main tests/guest/*.py tests/harness.py tests/local_jobs.py $(BUILD)/tests/nvml/*.so.1 $(GUEST_JOB)
	$(PYTHON) -c 'import shlex, sys; print(shlex.join(sys.argv[1:]))' $(ARGS) >$(GUEST_JOB)/arguments
	sh tests/guest/boot $(GUEST) $(abspath $(GUEST_JOB))
endif

$(GUEST)/initrd:
	sh tests/guest/prepare $(GUEST)
