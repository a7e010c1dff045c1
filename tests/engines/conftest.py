"""The fixtures `cluster` and `slurm`: one Kubernetes control plane, or one Slurm, for each file that asks for it."""

import pytest
from kubernetes import Kubernetes
from slurm import Slurm


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Kubernetes(tmp_path_factory.mktemp("kubernetes")) as running:
        yield running


@pytest.fixture(scope="module")
def slurm():
    with Slurm() as cluster:
        yield cluster
