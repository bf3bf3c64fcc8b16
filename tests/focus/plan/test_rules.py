import pytest
from hypothesis import given
from hypothesis import strategies as st

from cortex.errors import InputError
from cortex.focus.plan import KINDS, Context, Error, Plan, Tab, off_goal, rule_plan, survey
from cortex.focus.policy import ARMS, Arm

WORDS = st.sampled_from(["", "cart", "otters", "\u202e\x00\n", "购物车", "{x}", "\ud83d"]) | st.text(max_size=20)
URLS = ["https://a.example/cart", "https://a.example/#2", "https://x.com/", "about:blank", "file:///a", "http://[", ""]
FLAGS = dict.fromkeys(
    ["active", "pinned", "audible", "typed", "private", "grouped"], st.sampled_from([False] * 4 + [True])
)
TABS = st.builds(
    dict,
    title=WORDS,
    url=st.sampled_from(URLS),
    window=st.sampled_from("12"),
    last_used=st.sampled_from([None, 1, 1e6]),
    **FLAGS,
)


def test_a_cluttered_window_is_sorted_by_the_goal(context):
    plan = rule_plan(Arm.SIMPLIFY_WORKSPACE, context, "HYPER", {"heart_rate": 96.4, "switch_rate": 2})
    assert [(action.label, action.tabs) for action in plan.actions] == [
        ("Group 4 tabs as “Fix the checkout cart”", ("front", "docs", "answer", "old but relevant")),
        ("Fold away 3 tabs as “Feeds and video”", ("video", "other video", "feed")),
        ("Fold away 3 tabs as “Later”", ("weather", "empty", "typed")),
        ("Close 1 duplicate tab", ("docs copy",)),
        ("Bookmark 1 tab in “Set aside by Cortex”", ("stale",)),
        ("Close 1 bookmarked tab", ("stale",)),
    ]
    assert plan.explanation == "You show signs of overload. Your pulse is 96 beats a minute. You have 15 tabs open."


@given(st.lists(TABS, max_size=14), WORDS, WORDS, st.sampled_from(ARMS[1:]) | st.just(Arm.SIMPLIFY_WORKSPACE))
def test_no_plan_loses_a_page_or_touches_a_protected_tab(fields, goal, error, arm):
    tabs = {str(id): Tab(id=id, **each) for id, each in enumerate(fields)}
    plan = rule_plan(arm, Context(now=1e6, tabs=tabs.values(), goal=goal, errors=[Error(text=error, t=1e6)]))
    assert Plan.model_validate_json(plan.model_dump_json()) == plan
    assert {action.kind for action in plan.actions} <= set(KINDS[arm])
    touched = {
        kind: [tabs[id] for action in plan.actions if action.kind == kind for id in action.tabs]
        for kind in KINDS[Arm.SIMPLIFY_WORKSPACE]
    }
    closed, grouped = touched["close_tabs"], touched["group_tabs"]
    assert not any(tab.pinned or tab.private or tab.grouped for tab in closed + grouped)
    assert not any(tab.audible or tab.typed or tab.active or not tab.url.startswith("http") for tab in closed)
    assert len(set(closed + grouped)) == len(closed + grouped)
    kept = [tab for tab in tabs.values() if tab not in closed and not tab.private] + touched["bookmark_tabs"]
    assert {tab.url for tab in closed} <= {tab.url for tab in kept}
    assert all(len({tabs[id].window for id in each.tabs}) == 1 for each in plan.actions if each.kind == "group_tabs")


@pytest.mark.parametrize(
    ("error", "words"),
    [
        ("ModuleNotFoundError: No module named 'yaml'", ["Check that yaml is installed"]),
        (
            "\x1b[31msrc/a.c:12:5: error:\x1b[0m 'total' undeclared\nmake: *** Error 1",
            ["a.c at line 12", "how total is"],
        ),
        ("src/app.ts(7,3): error TS2304: Cannot find name 'user'.", ["app.ts at line 7", "how user is"]),
        (
            "   Compiling shop\nerror[E0308]: mismatched types\n --> src/main.rs:4:18",
            ["main.rs at line 4", "type given"],
        ),
        ("./main.go:9:2: undefined: fmt", ["main.go at line 9", "how fmt is"]),
        (
            "TypeError: Cannot read properties of undefined (reading 'id')\n at f (/a/node_modules/x.js:1:1)\n"
            " at g (/a/cart.js:31:9)",
            ["cart.js at line 31", "missing value"],
        ),
        (
            'Exception in thread "main" java.lang.NullPointerException\n\tat shop.Cart.total(Cart.java:18)',
            ["Cart.java at line 18", "missing value"],
        ),
        (
            "def test_a():\n>  assert 1 == 2\nE  assert 1 == 2\n\ntests/test_a.py:3: AssertionError",
            ["test_a.py at line 3", "only that test"],
        ),
        ("bash: pnpm: command not found", ["pnpm is installed and on PATH"]),
        ("zsh: command not found: pnpm", ["pnpm is installed and on PATH"]),
        ("curl: (7) Failed to connect to db.example.com:5432: Connection refused", ["Check that the server"]),
        ("it broke {0}", ["Find the smallest input", "it broke {0}"]),
    ],
)
def test_an_error_gives_a_concrete_next_step(error, words):
    step, _ = rule_plan(Arm.DECOMPOSE_TASK, Context(now=0, errors=[Error(text=error, t=0)])).actions
    assert all(word in step.text for word in words), step.text


def test_the_next_step_comes_from_the_latest_error_or_else_the_goal(context):
    step = rule_plan(Arm.DECOMPOSE_TASK, context).actions[0].text
    assert step.startswith("Open checkout.py at line 42") and step.endswith("KeyError: 'items'")
    step = rule_plan(Arm.DECOMPOSE_TASK, context.model_copy(update={"errors": ()})).actions[0].text
    assert "“Fix the checkout cart”" in step and "“Shop - local”" in step


def test_every_arm_that_is_possible_with_no_browser_has_something_to_offer():
    workspace = survey(Context(now=0))
    assert workspace.complexity is None and workspace.possible == set(ARMS[2:])
    assert all(rule_plan(arm, Context(now=0)).actions for arm in workspace.possible)
    with pytest.raises(InputError, match="no plan"):
        rule_plan(Arm.NO_ACTION, Context(now=0))


def test_the_survey_follows_consent_and_sees_a_tidy_up(context):
    assert survey(context, {"breathing", "close_tabs"}).possible == {Arm.BOX_BREATHING, Arm.SIMPLIFY_WORKSPACE}
    tidied = survey(Context(now=context.now, tabs=[tab.model_copy(update={"grouped": True}) for tab in context.tabs]))
    assert tidied.complexity < survey(context).complexity - 0.2 and Arm.SIMPLIFY_WORKSPACE not in tidied.possible


@pytest.mark.parametrize(
    ("goal", "tab", "off"),
    [
        ("Fix the login redirects", {"title": "Redirecting in Flask"}, False),
        ("Fix the login redirects", {"title": "How to fix the roof"}, True),
        ("Fix the login redirects", {"url": "https://git.example/app/user_login.py"}, False),
        ("修复购物车", {"title": "购物车设计"}, False),
        ("Fix the login", {"title": "Otters", "private": True}, None),
        ("", {"title": "Otters"}, None),
    ],
)
def test_whether_the_tab_in_front_is_off_the_goal(goal, tab, off):
    assert off_goal(Context(now=0, goal=goal, tabs=[Tab(id=1, active=True, **tab)])) is off
