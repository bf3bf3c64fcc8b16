import pytest

from cortex.focus.files import focus_folder

from .. import rig


@pytest.fixture
def desk():
    return rig.Desk(focus_folder())


@pytest.fixture
def browser(desk):
    """One page of work, and five of leisure, of which one is open twice."""
    desk.records.choices.set_goal("Fix the login", desk.now)
    return desk.pretend(rig.tabs("login", "news", "soup", "desks", "trains", "news"))
