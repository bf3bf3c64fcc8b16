"""What a client may do with the memory. The REST routes and the MCP tools are made from these methods.

A signature is their schema, and a docstring their description. None takes a path to read or a model's name.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal, ParamSpec

from pydantic import BaseModel, ConfigDict, Field

from cortex.memory import (
    Added,
    Answer,
    Budget,
    Connections,
    Consolidated,
    Hit,
    Map,
    Memory,
    Quote,
    Status,
    SubmittedClaim,
    SubmittedConnection,
    Timeline,
    WitnessCheck,
    Witnessed,
)
from cortex.server import heap
from cortex.server.activity import Activity, stop_if_abandoned
from cortex.server.lanes import Lane, SingleFile
from cortex.settings import ServerSettings

P = ParamSpec("P")

READINGS = ("search", "ask", "check", "certify", "show", "map", "connections", "timeline")

# Much of a search holds Python's lock, so more threads would only take it from an ingest.
_LOOKUPS_AT_ONCE, _QUESTIONS_AT_ONCE, _SURVEYS_AT_ONCE, _BULK_AT_ONCE = 2, 4, 2, 2
_SLOW_SECONDS = 0.5  # a search that takes longer is held up by something, such as an index being rebuilt

Question = Annotated[str, Field(description="A question.")]
AsOf = Annotated[
    str | None, Field(description="Use the memory as it stood then: 2026-02-11, or 2026-02-11T09:30+01:00.")
]
Amount = Annotated[
    Annotated[int, Field(strict=True)] | str | None,
    Field(description='How much to read: a number of tokens, a time such as "30s", or "all".'),
]
Limit = Annotated[int, Field(ge=1, le=1000, description="The most items to give.")]
Claims = Annotated[list[SubmittedClaim], Field(fail_fast=True)]
Ties = Annotated[list[SubmittedConnection], Field(fail_fast=True)]
Thing = Annotated[str | None, Field(description="A name, or a few words.")]
Note = Annotated[str, Field(description="The note, written so that it makes sense by itself.")]
Source = Annotated[str, Field(min_length=1, description="As quotes name it, or the path that it was added by.")]
When = Annotated[str | None, Field(description="When it was written, as 2026-02-11, if not now.")]
InScope = Annotated[str | None, Field(description="The scope to put it in. A caller limited to one need not name it.")]


class Arguments(BaseModel):
    """A misspelt argument is an error, since ignoring it would change the result."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class Turn(Arguments):
    role: Literal["user", "assistant"]
    content: str


History = Annotated[list[Turn] | None, Field(description="The conversation so far, if the question refers to it.")]


@dataclass(frozen=True)
class Hits:
    query: str
    hits: list[Hit]


class _WhileWanted(Budget):
    @property
    def is_stopped(self) -> bool:
        stop_if_abandoned()
        return super().is_stopped


class Operations:
    def __init__(self, memory: Memory, settings: ServerSettings) -> None:
        self.memory, self.settings, self.activity = memory, settings, Activity()
        self.lookups = SingleFile("searches", _LOOKUPS_AT_ONCE, settings.max_queue, self.activity, _SLOW_SECONDS)
        self.questions = self.lane("questions", _QUESTIONS_AT_ONCE)
        self.surveys = self.lane("requests for the map or the timeline", _SURVEYS_AT_ONCE)  # the first reads everything
        self.bulk = self.lane("downloads and requests for the status", _BULK_AT_ONCE)  # both grow with the memory
        self._writes = self.lane("writes", 1)
        heap.share_arenas()

    def lane(self, what: str, width: int) -> Lane:
        return Lane(what, width, self.settings.max_queue, self.activity)

    async def write(self, work: Callable[P, Added], *args: P.args, **kwargs: P.kwargs) -> Added:
        added = await self._writes.run(work, *args, **kwargs)
        asyncio.get_running_loop().run_in_executor(None, heap.release)  # the reply need not wait for that
        return added

    async def search(
        self,
        query: Annotated[str, Field(description="Words that the passages would use, or a question.")],
        k: Annotated[int, Field(ge=1, le=1000, description="How many passages.")] = 10,
        rerank: Annotated[bool, Field(description="Reorder with a cross-encoder: slower, better.")] = False,
        as_of: AsOf = None,
    ) -> Hits:
        """Find the passages of the user's documents that best match a query, each with its source."""
        lane = self.questions if rerank else self.lookups
        return Hits(query, await lane.run(self.memory.search, query, k, rerank, as_of=as_of))

    async def ask(
        self, question: Question, budget: Amount = None, as_of: AsOf = None, history: History = None
    ) -> Answer:
        """Answer a question from the user's documents, with quotes and a certificate, or refuse and say why.

        `confidence` is the chance that `text` is right. A refusal may have a `guess`, which is not an answer.
        `report` says how much was read. If that was too little, ask again with a larger `budget`.
        """
        model, allowed = self.settings.ask_model, _WhileWanted(budget)
        turns = [turn.model_dump() for turn in history or ()]
        return await self.questions.run(
            self.memory.ask, question, model=model, budget=allowed, history=turns, as_of=as_of
        )

    async def check(self, claim: Annotated[str, Field(description="One statement.")], as_of: AsOf = None) -> Answer:
        """Find out whether the user's documents bear a statement out. Gives its quotes, or a refusal."""
        return await self.questions.run(self.memory.check, claim, model=self.settings.ask_model, as_of=as_of)

    async def certify(self, question: Question, claims: Claims, connections: Ties | None = None) -> Answer:
        """Have your own answer checked. Give each claim with the exact sentences, from `search`, that bear it out.

        Claims that their quotes do not support are dropped, and `dropped` says why. If none is left, it is a refusal.
        """
        return await self.questions.run(self.memory.certify, question, claims, connections or ())

    async def show(
        self,
        reference: Annotated[str, Field(description="SOURCE:LINE, SOURCE#PAGE or a record_id, from a hit or a quote.")],
        as_of: AsOf = None,
    ) -> Quote:
        """Read the text around a hit or a quote. Only what was added to the memory can be shown."""
        return await self.lookups.run(self.memory.show, reference, as_of=as_of)

    async def map(
        self,
        topic: Annotated[str | None, Field(description="Words, or an area's address such as @1.4.")] = None,
        limit: Limit = 40,
        depth: Annotated[int, Field(ge=1, le=2, description="2 also gives the areas inside each area.")] = 1,
    ) -> Map:
        """See what the user's documents are about: their subjects, each with a quoted gist and an address to open."""
        return await self.surveys.run(self.memory.map, topic, limit=limit, depth=depth)

    async def connections(self, a: Thing = None, b: Thing = None, limit: Limit = 20) -> Connections:
        """Find the chain of quotes from one thing to another. With one or none, find ties between distant documents."""
        return await self.surveys.run(self.memory.connections, a, b, limit=limit)

    async def timeline(self, topic: Thing = None, limit: Limit = 50) -> Timeline:
        """See how one topic, or everything, changed over time: eras, with dated quotes of what changed."""
        return await self.surveys.run(self.memory.timeline, topic, limit=limit)

    async def status(self) -> Status:
        """Say what the memory holds and what it could not read, with its root and its public key."""
        return await self.bulk.run(self.memory.status)

    async def remember(
        self,
        text: Note,
        title: str | None = None,
        author: str | None = None,
        time: When = None,
        model_written: Annotated[bool, Field(description="A model wrote this, so it is no source.")] = False,
        scope: InScope = None,
    ) -> Added:
        """Add a note."""
        return await self.write(
            self.memory.remember, text, title=title, author=author, time=time, model_written=model_written, scope=scope
        )

    async def remember_as_model(
        self, text: Note, title: str | None = None, time: When = None, scope: InScope = None
    ) -> Added:
        """Store a note for later conversations. It is marked as model-written, and never counts as a source."""
        return await self.remember(text, title, time=time, model_written=True, scope=scope)

    async def retire(self, source: Source) -> Added:
        """Stop serving a file, a folder or a note. It stays on the tape as history."""
        return await self.write(self.memory.retire, source)

    async def consolidate(self) -> Consolidated:
        """Bring the map up to date now, so that the next request for it does not have to."""
        return await self.surveys.run(self.memory.consolidate)

    async def checkpoint(self) -> Witnessed:
        """Send a checkpoint of the tape to each of the witnesses that the memory's owner has set up."""
        return await self.surveys.run(self.memory.witnesses.checkpoint)

    async def check_witnesses(self) -> WitnessCheck:
        """Find out whether the memory's history was rewritten or rolled back since its witnesses saw it."""
        return await self.surveys.run(self.memory.witnesses.check)
