"""COUNCIL: several agents answer at different temperatures, in one batch on one prefix, and vote."""

from dataclasses import replace

from cortex.engine import votes
from cortex.engine.drafts import Draft, LocalDraft, Rules
from cortex.engine.job import Job, Steps
from cortex.engine.results import Ending, Vote
from cortex.inference import Message

_INSTRUCTION = f"Solve the problem step by step. Then write {votes.MARK} followed by the final result."
_ANSWER_TOKENS = 16


def instructed(messages: list[Message]) -> list[Message]:
    """The conversation, with a request for a #### line unless it has one.

    This is for a model behind an API. A small one that is told of the line often writes it first, and guesses, so a
    local model is told nothing, and has the line begun for it at the end.
    """
    if any(votes.MARK in message["content"] for message in messages if message["role"] == "system"):
        return messages
    if messages[0]["role"] == "system":
        return [{"role": "system", "content": f"{messages[0]['content']}\n\n{_INSTRUCTION}"}, *messages[1:]]
    return [{"role": "system", "content": _INSTRUCTION}, *messages]


def council(job: Job) -> Steps:
    size, result = job.settings.council_size, job.result
    agents = job.begin([_rules_of(agent, job) for agent in range(size)])
    answers: dict[int, str | None] = {}
    replies: dict[int, tuple[str, Ending]] = {}  # of the agents that have finished theirs, before any line is asked for
    while not votes.settled(answers, size):
        cast = len(answers)
        while len(answers) == cast:
            yield agents
            for number, agent in enumerate(agents):
                if number in answers or not agent.finish_reason:
                    continue
                answer, first_ending = _answer_of(agent), number not in replies
                replies.setdefault(number, (agent.text, agent.finish_reason))
                if answer is None and first_ending and _prompted(agent):
                    continue
                answers[number] = answer
                result.votes.append(Vote(number, agent.rules.sampling.temperature, answer))
                result.tally = votes.tally(answers)
                yield result.votes[-1]
    winner = next(iter(result.tally), None)
    job.lead = min(number for number, answer in answers.items() if answer == winner)
    result.council_responses = [
        replies[number][0] if number in replies else agent.text for number, agent in enumerate(agents)
    ]
    (reply, ending), lead = replies[job.lead], agents[job.lead]
    if lead.text != reply:  # its #### line was asked for, and is not shown
        del lead.signals[lead.signals_before(len(reply.rstrip())) :]
    yield reply
    result.finish_reason = ending


def _rules_of(agent: int, job: Job) -> Rules:
    """Agent 0 samples as a lone model would. The others are spread evenly over the upper half of the range."""
    rules, others = job.rules.seeded(agent * 1_000_003), job.settings.council_size - 1
    hotter = job.settings.council_temperature * (1 + agent / others) / 2 if agent else 0
    temperature = round(rules.sampling.temperature + hotter, 4)
    return replace(rules, sampling=rules.sampling.model_copy(update={"temperature": temperature}))


def _answer_of(agent: Draft) -> str | None:
    if agent.finish_reason != "stop":
        return None  # a reply that was cut short may have been cut inside its answer
    return agent.text if agent.rules.formed else votes.answer_in(agent.text)


def _prompted(agent: Draft) -> bool:
    """Begin the #### line for a local agent that has ended without one, and let it write the rest."""
    if not isinstance(agent, LocalDraft) or agent.finish_reason != "stop":
        return False
    agent.rules = replace(agent.rules, max_tokens=agent.written + _ANSWER_TOKENS, stop=("\n",))
    agent.cut(len(agent.text.rstrip()))
    agent.add(f"\n{votes.MARK} The answer is:")
    return not agent.finish_reason
