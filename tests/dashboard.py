"""The dashboard in a tab of Chromium."""

from contextlib import closing, contextmanager

from browser import Tab

ZONE = "Asia/Kolkata"  # Far from UTC, and not by whole hours.
JOBS, NODES, QUEUES = (f"#{name} td:first-child" for name in ("jobs", "nodes", "queues"))
BUTTONS = ".heading button"


@contextmanager
def new_tab(browser):
    """It must close before the host does, so that it never calls a port that has been given up."""
    browser.exceptions.clear()
    with closing(Tab(browser)) as tab:
        tab.call("Emulation.setTimezoneOverride", timezoneId=ZONE)
        yield tab
    assert browser.exceptions == []


def log_in(tab, web, fragment="", flags=()):
    """`flags` go to `berth dashboard`."""
    tab.open(web.login_link(*flags))
    tab.until("#who", "Log out")
    if fragment:
        tab.go(fragment)


def act(tab, verb, asks=False):
    tab.click(f"[data-verb={verb}]")
    if asks:
        tab.click("dialog[open] #confirm")
