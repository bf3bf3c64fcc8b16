import pytest

from cortex.focus.plan import Context, Error, Tab

from ...backends.conftest import no_real_credentials, server, service  # noqa: F401

NOW, DAY = 1_800_000_000.0, 86_400
TRACEBACK = """Traceback (most recent call last):
  File "/home/me/shop/checkout.py", line 42, in total
    return cart["items"]
  File "/home/me/shop/.venv/lib/python3.12/site-packages/flask/sessions.py", line 80, in __getitem__
KeyError: 'items'
"""


@pytest.fixture
def context():
    """A working afternoon. Each tab's id says what it is there to test."""
    tabs = [
        ("front", "Shop - local", "http://localhost:5000/checkout", 0, {"active": True}),
        ("docs", "Sessions - Flask", "https://flask.example/sessions?highlight=cart", 60, {}),
        ("docs copy", "Sessions - Flask", "https://flask.example/sessions?highlight=cart", 120, {}),
        ("answer", "Why is this a KeyError?", "https://answers.example/q/1", 180, {}),
        ("old but relevant", "Designing carts", "https://blog.example/1", 9 * DAY, {}),
        ("video", "Otters", "https://www.youtube.com/watch?v=1", 240, {}),
        ("other video", "Owls", "https://m.youtube.com/watch?v=2", 7200, {}),
        ("feed", "Front page", "https://reddit.com/", 300, {}),
        ("weather", "Forecast", "https://weather.example/", 360, {}),
        ("empty", "New Tab", "chrome://newtab/", 420, {}),
        ("stale", "Lentil soup", "https://food.example/soup", 5 * DAY, {}),
        ("typed", "Tax form", "https://tax.example/", 6 * DAY, {"typed": True}),
        ("music", "Radio", "https://radio.example/", 7 * DAY, {"audible": True}),
        ("pinned", "Calendar", "https://calendar.example/", 8 * DAY, {"pinned": True}),
        ("filed", "Trains", "https://trains.example/", 10 * DAY, {"grouped": True}),
        ("private", "A private matter", "https://clinic.example/", 11 * DAY, {"private": True}),
    ]
    return Context(
        now=NOW,
        goal="Fix the checkout cart",
        tabs=[Tab(id=id, title=title, url=url, last_used=NOW - age, **more) for id, title, url, age, more in tabs],
        errors=[Error(text="OSError: long ago", t=NOW - 3600), Error(text=TRACEBACK, t=NOW - 30)],
    )
