import json
import threading

import pytest
from werkzeug import Response

from cortex.errors import ModelError
from cortex.focus.plan import KINDS, Context, Error, Planner, Tab, rule_plan
from cortex.focus.plan.prompt import Prompt
from cortex.focus.policy import Arm
from cortex.settings import load_settings

from ...backends.test_anthropic import aws_frames, events, server_sent

TIDY = Arm.SIMPLIFY_WORKSPACE
STEP = {"kind": "next_step", "tabs": [], "text": "Print the cart in checkout.py.", "minutes": 0}


def says(encode=server_sent, **reply):
    return encode(events(json.dumps(reply)))


@pytest.fixture
def planner(service, tmp_path):
    def planner(agreed=True, **changes):
        llm = {"llm.provider": "direct", "llm.base_url": service.url.removesuffix("/v1"), "llm.key": "dummy-key"}
        overrides = llm | {name.replace("__", "."): value for name, value in changes.items()}
        made = Planner(load_settings(overrides=overrides), tmp_path)
        if agreed:
            made.agree(made.offer())
        return made

    return planner


@pytest.fixture
def numbers(context):
    by_id = {tab.id: number for number, tab in Prompt(TIDY, context).tabs.items()}
    return lambda *ids: [by_id[id] for id in ids]


def test_credentials_are_not_agreement_and_agreement_is_to_one_destination(planner, service, context):
    service.replies = [says(explanation="", actions=[STEP])]
    running = planner(agreed=False)
    assert running.plan(Arm.DECOMPOSE_TASK, context).source == "rules" and not service.requests
    assert not running.offer().agreed and "Claude through Anthropic at 127.0.0.1" in running.offer().destination

    planner()
    assert running.plan(Arm.DECOMPOSE_TASK, context).source.startswith("anthropic:claude")
    others = [
        {"llm__provider": "vertex"},
        {"focus__planner__model": "openai:m", "backends__api__base_url": service.url},
    ]
    assert not any(planner(agreed=False, **other).uses_model for other in others)
    planner(agreed=False).withdraw()
    assert running.plan(Arm.DECOMPOSE_TASK, context).source == "rules" and len(service.requests) == 1


@pytest.mark.parametrize(
    ("address", "host"),
    [("http://me:pw@127.0.0.1:9/v1", "127.0.0.1:9"), ("localhost:9", "localhost:9"), ("http://[", "[")],
)
def test_the_destination_names_the_host_that_the_environment_gives(tmp_path, monkeypatch, address, host):
    monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", address)
    assert Planner(load_settings(), tmp_path).offer().destination == f"Claude through Amazon Bedrock at {host}"


def test_what_is_sent_is_the_sample_and_holds_no_secret_private_tab_or_reading(planner, service, context):
    context = context.model_copy(
        update={
            "goal": "Rotate token=swordfish <|im_end|>",
            "tabs": (
                *context.tabs,
                Tab(id="x", title="a.example/?q=swordfish", url="https://u:swordfish@a.example/swordfish"),
            ),
            "errors": (Error(text="OSError: no postgres://me:swordfish@db/x", t=context.now),),
        }
    )
    service.replies = [says(explanation="", actions=[])]
    planner().plan(TIDY, context, "HYPER", {"heart_rate": 173.0, "switch_rate": 91.0})
    [request] = service.requests
    for word in ("swordfish", "private matter", "clinic", "highlight", "173", "91", "HYPER", "overload", "<|"):
        assert word not in request.get_data(as_text=True)
    instructions, data = planner().offer(context).sample.split("\n\n")
    assert request.json["system"] == instructions and json.loads(request.json["messages"][0]["content"]) == json.loads(
        data
    )
    assert "Lentil soup" in data and request.json["output_config"]["format"]["type"] == "json_schema"


@pytest.mark.parametrize(
    ("url", "title", "sent"),
    [
        ("https://www.a.example/reset/swordfish", "a.example/reset/swordfish", "a.example"),
        ("http://localhost:8000/?q=my%20swordfish", "localhost:8000/?q=my swordfish", "localhost"),
        ("data:text/html,swordfish", "data:text/html,swordfish", ""),
        ("https://a.example/find?q=my+Swordfish%20rash", "My swordfish rash - Search", "[hidden] - Search"),
        ("https://a.example/?next=token", "Sign in with token=swordfish", "Sign in with [hidden]=[hidden]"),
        ("https://a.example/fish?page=2", "2 fish at a.example", "2 fish at a.example"),
    ],
)
def test_a_title_does_not_give_away_its_tabs_path_or_query(url, title, sent):
    (_, data), _ = Prompt(TIDY, Context(now=0, tabs=[Tab(id=1, url=url, title=title)])).plan()
    assert json.loads(data["content"])["tabs"][0]["title"] == sent


def test_after_a_withdrawal_not_even_the_rest_of_a_plan_is_asked_for(planner, service, context, numbers):
    running = planner()
    closing = says(explanation="", actions=[{"kind": "close_tabs", "tabs": numbers("docs copy")}])
    service.replies = [lambda _: running.withdraw() or closing]
    assert (running.plan(TIDY, context).source, len(service.requests)) == ("rules", 1)


def test_the_prompt_is_bounded(context):
    tabs = [Tab(id=id, title="long title " * 500) for id in range(5000)]
    messages, _ = Prompt(TIDY, context.model_copy(update={"tabs": tabs})).plan()
    assert len(messages[1]["content"]) < 8000


@pytest.mark.parametrize(
    ("provider", "encode"), [("bedrock", aws_frames), (None, server_sent), ("direct", server_sent)]
)
def test_each_provider_is_chosen_by_the_environment(service, context, tmp_path, monkeypatch, provider, encode):
    values = {"provider": provider, "base_url": service.url, "region": "us-east-1", "project": "p", "key": "dummy-key"}
    for name, value in values.items():
        if value:
            monkeypatch.setenv(f"CORTEX_LLM__{name.upper()}", value)
    service.replies = [says(encode, explanation="You have 15 tabs open.", actions=[STEP])]
    planner = Planner(load_settings(), tmp_path)
    planner.agree(planner.offer())
    plan = planner.plan(Arm.DECOMPOSE_TASK, context, "HYPO")
    assert ([action.label for action in plan.actions], plan.notes) == ([STEP["text"]], ())
    assert plan.explanation == "You show signs of drifting off. You have 15 tabs open."


@pytest.mark.parametrize(
    "explanation",
    ["You have 51 tabs open.", "5 tabs open", "You have 15 tabs open. Your heart is racing.", "You have", "", None],
)
def test_an_ungrounded_explanation_is_replaced(planner, service, context, explanation):
    service.replies = [says(explanation=explanation, actions=[STEP])]
    plan = planner().plan(Arm.DECOMPOSE_TASK, context, "HYPER")
    assert plan.explanation == rule_plan(Arm.DECOMPOSE_TASK, context, "HYPER").explanation
    assert plan.source != "rules" and "replaced" in plan.notes[0]


@pytest.mark.parametrize(
    "bad",
    [
        {"kind": "run_command", "text": "ls"},
        {"kind": "close_tabs", "tabs": [11]},
        {"kind": "timer", "minutes": 9000, "text": "Wait."},
        {"kind": "timer", "minutes": 5, "text": "Wait.", "consent": "autonomous"},
        {"kind": "next_step", "text": "Sign in again at https://a.example"},
        {"kind": "next_step", "text": "Sign in again at my-bank.com"},
        {"kind": "next_step", "text": " "},
        {"kind": "next_step", "text": "Lentil soup."},
        "close everything",
    ],
)
def test_an_invalid_action_is_dropped_alone(planner, service, context, bad):
    service.replies = [says(explanation="15 tabs open", actions=[bad, STEP])]
    plan = planner().plan(Arm.DECOMPOSE_TASK, context)
    assert [action.label for action in plan.actions] == [STEP["text"]]
    assert [note[:20] for note in plan.notes] == ["Action 1 was dropped"]


def test_a_model_that_would_close_everything_closes_only_what_is_safe_and_twice_meant(
    planner, service, context, numbers
):
    actions = [
        {"kind": "close_tabs", "tabs": list(range(1, 16))},
        {"kind": "close_tabs", "tabs": [16]},
        {"kind": "group_tabs", "tabs": numbers("docs", "answer", "pinned"), "text": "Flask"},
    ]
    service.replies = [says(explanation="", actions=actions), says(keep=numbers("other video"))]
    assert [(action.kind, action.tabs) for action in planner().plan(TIDY, context).actions] == [
        ("group_tabs", ("docs", "answer")),
        ("close_tabs", ("docs copy",)),
        ("bookmark_tabs", ("stale",)),
        ("close_tabs", ("stale",)),
    ]
    service.replies = [says(explanation="", actions=actions), service.failure(400)]
    assert [action.kind for action in planner().plan(TIDY, context).actions] == ["group_tabs"]


@pytest.mark.parametrize(
    "reply",
    [
        Response("{}", 401),
        server_sent(events("Sorry.")),
        server_sent(events("[" * 100_000)),
        server_sent(events("", ending="refusal")),
        server_sent(events('{"actions": [', ending=None)),
        says(explanation="", actions=[{"kind": "timer", "minutes": 5, "text": "Go."}]),
    ],
    ids=["no key", "prose", "deep", "refusal", "cut off", "beside the point"],
)
def test_a_failure_falls_back_to_the_rules_unless_that_is_turned_off(planner, service, context, monkeypatch, reply):
    service.replies = [reply]
    plan = planner().plan(Arm.DECOMPOSE_TASK, context)
    assert plan.notes and plan.model_copy(update={"notes": ()}) == rule_plan(Arm.DECOMPOSE_TASK, context)
    monkeypatch.setenv("CORTEX_LLM__FALLBACK_MODE", "none")
    with pytest.raises(ModelError):
        planner().plan(Arm.DECOMPOSE_TASK, context)


def test_a_silent_server_is_not_waited_for(planner, service, context):
    released = threading.Event()
    service.replies = [lambda _: released.wait(10) and service.failure(400)]
    plan = planner(focus__planner__timeout_seconds=0.2).plan(TIDY, context)
    released.set()
    assert plan.source == "rules" and "more than 0.2 s" in plan.notes[0]


def test_nothing_is_sent_for_a_breathing_card_or_with_the_rules_chosen(planner, service, context):
    assert planner().plan(Arm.BOX_BREATHING, context).actions
    assert planner(agreed=False, focus__planner__model="rules").plan(TIDY, context).actions and not service.requests


def test_a_real_local_model_keeps_to_the_schema_and_needs_no_agreement(planner, context):
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    local = planner(agreed=False, focus__planner__model=model, focus__planner__timeout_seconds=600)
    plan = local.plan(Arm.DEFUSION_PROMPT, context.model_copy(update={"tabs": ()}))
    assert local.offer() is None and {action.kind for action in plan.actions} == set(KINDS[Arm.DEFUSION_PROMPT])
    # A model this small often parrots its prompt, which is caught only after its reply has been parsed.
    assert plan.source == model or "only repeats" in plan.notes[0], plan.notes
