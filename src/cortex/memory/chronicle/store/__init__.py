"""The Chronicle: what dated text states, folded in time order into what appears, changes, contradicts and ends."""

from cortex.memory.chronicle.store.database import Chronicle, records_about
from cortex.memory.chronicle.store.fold import Step, Told, fold
from cortex.memory.chronicle.store.sections import DAY, Section, moment_of, sections_of
from cortex.memory.chronicle.store.sentences import own_sentences, voice_of
from cortex.memory.chronicle.store.statements import Statement, statements_in, subject_key
from cortex.memory.chronicle.store.updating import is_sound, update, updated

__all__ = [
    "DAY",
    "Chronicle",
    "Section",
    "Statement",
    "Step",
    "Told",
    "fold",
    "is_sound",
    "moment_of",
    "own_sentences",
    "records_about",
    "sections_of",
    "statements_in",
    "subject_key",
    "update",
    "updated",
    "voice_of",
]
