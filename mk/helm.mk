# Helm, for the test of the chart. It comes from conda-forge, as the servers of engines.mk do.

HELM ?= $(ENGINES)/helm/bin/helm

test-engines/test_helm.py: export BERTH_HELM = $(abspath $(HELM))
test-engines/test_helm.py: $(HELM)

# After Kubernetes, since both would lock one package cache.
$(ENGINES)/helm/bin/helm: | $(KUBERNETES_BIN)/kube-apiserver
	$(call from_conda,HELM to the path of Helm 4,helm,'kubernetes-helm=4')
