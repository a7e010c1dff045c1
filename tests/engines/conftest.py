"""The fixture `cluster`: one Kubernetes control plane for each file that asks for it."""

import pytest
from kubernetes import Kubernetes


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Kubernetes(tmp_path_factory.mktemp("kubernetes")) as running:
        yield running
