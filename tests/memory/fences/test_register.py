import pytest

from cortex.memory import Fence
from cortex.memory.fences import with_its_register

LAUNCH = "the launch is in March"
FRAMED = [
    "I doubt that {}.",
    "Bob thinks {}.",
    "I doubt that {0}. Bob thinks {0}.",
    "Bob said, “We are late. Still, {}.”",
    "According to Bob, {}.",
    "Officially {}, according to Bob.",
    "Well, {}, Bob says.",
    "So {}, I think.",
    "So {} (probably).",
    "It is not true that {}.",
    "It isn't the case, sadly, that {}.",
    "I don't think {}.",
    "Nobody has confirmed that {}.",
    "Ada denied that {}.",
    "It is false that {}.",
    "The story that {} is false.",
    "Some say {}.",
    "We heard {}.",
    "Myth: {}.",
    "For now {}. That is not true.",
    "~~{}~~",
    "Perhaps {}.",
    "It may be that {}.",
    "It is possible that {}.",
    "Rumour has it that {}.",
    "We hope {}.",
    "Suppose {}.",
    "If {}, we are late.",
    "If the tests pass, {}.",
    "Then {} unless the tests fail.",
    "Ada asked whether {}.",
    "Is it true that {}?",
    "So {}?",
    "I\ndoubt that\n{}.",
]
PLAIN = [
    "Good news: {}.",
    "I hope it went OK. I know {}.",
    "As planned, {}.",
    "Ada did not come, and {}.",
    "Although Ada did not come, {}.",
    "Bob thinks we are late, but {}.",
    "Bob doubts it; {}.",
    "There is no doubt that {}.",
    "We are hiring because {}.",
    "Yes, {}, not April.",
    "Is it in April? No. In fact {}.",
    "I doubt that the launch is in March. Update: {}.",
    "So {}. Bob thinks that is late.",
]


@pytest.mark.parametrize("frame", FRAMED)
def test_words_taken_out_of_a_frame_do_not_close(frame):
    text = frame.format(LAUNCH)
    assert Fence(oracle=True).close(LAUNCH, [text]) is None
    assert Fence(oracle=True).close("The launch takes place in March.", [text]) is None
    assert Fence().close(text, [text]) == "verbatim"


@pytest.mark.parametrize("frame", PLAIN)
def test_a_marker_that_governs_other_words_does_not_matter(frame):
    assert Fence().close(LAUNCH, [frame.format(LAUNCH)]) == "verbatim"


@pytest.mark.parametrize(
    ("claim", "evidence"),
    [
        ("dogs are allowed", "No dogs are allowed."),
        ("Ada paid", "Ada paid nothing."),
        ("Ada is a doctor", "The brother of Ada is a doctor."),
        ("The fee is refundable", "The fee is refundable only if you cancel in time."),
        ("The launch is in March.", "The launch may be in March."),
        ("Ada thinks the launch is in March.", "Bob thinks the launch is in March."),
        ("Ada thinks the launch is in March.", "Bob thinks the launch is in March, but Ada has no view."),
        ("The Pope turned it into a factory.", "The Pope planned to turn it into a factory."),
        ("30", "Perhaps 10 came, and 20 stayed at home."),
    ],
)
def test_nor_does_a_part_that_says_more_than_the_whole(claim, evidence):
    assert Fence(oracle=True).close(claim, [evidence]) is None


@pytest.mark.parametrize(
    ("claim", "evidence"),
    [
        ("Bob believes that the launch is in March.", "Bob thinks the launch is in March."),
        ("The launch might be in March.", "The launch may be in March."),
        ("Dogs are not allowed.", "No dogs are allowed."),
    ],
)
def test_a_paraphrase_that_keeps_the_frame_closes(claim, evidence):
    assert Fence(oracle=True).close(claim, [evidence]) == "oracle"


def test_an_answer_takes_its_frame_along_unless_the_question_has_it():
    sentence = f"Bob thinks {LAUNCH}."
    assert with_its_register("When is the launch?", "March", sentence) == sentence
    assert with_its_register("When does Bob think the launch is?", "March", sentence) == "March"
