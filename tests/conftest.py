"""The fixtures `berth`, `cloud` and `hosts`, and the rule that CI skips nothing."""

import os

import pytest

pytest.register_assert_rewrite("harness")

from cloud import Cloud  # noqa: E402
from harness import Berth  # noqa: E402
from postgres import Hosts, Postgres  # noqa: E402
from stores import OnPostgres  # noqa: E402

# Also for a host that is started without the harness.
os.environ["BERTH_CGROUPS"] = "off"


@pytest.fixture
def berth(tmp_path, request):
    shared = getattr(request, "param", None) == "postgresql"
    instance = OnPostgres(tmp_path, request.getfixturevalue("postgres")) if shared else Berth(tmp_path)
    yield instance
    instance.close()


@pytest.fixture
def cloud(berth):
    instance = Cloud(berth)
    yield instance
    instance.close()


@pytest.fixture(scope="session")
def postgres():
    """For tests that leave the server alone."""
    server = Postgres()
    yield server
    server.close()


@pytest.fixture
def hosts(tmp_path, postgres):
    instance = Hosts(tmp_path, postgres)
    yield instance
    instance.close()


def forbid_skip(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {report.longrepr}"


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    forbid_skip((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    forbid_skip((yield).get_result())
