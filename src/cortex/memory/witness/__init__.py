"""The Witness: signed checkpoints of the tape, kept elsewhere, which show it up if it is rewritten or rolled back."""

from cortex.memory.witness.checking import Objection, Testimony, WitnessCheck
from cortex.memory.witness.places import Witness, WitnessError
from cortex.memory.witness.witnesses import Witnessed, Witnesses

__all__ = ["Objection", "Testimony", "Witness", "WitnessCheck", "WitnessError", "Witnessed", "Witnesses"]
