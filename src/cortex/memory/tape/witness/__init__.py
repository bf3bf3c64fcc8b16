"""The Witness: signed checkpoints of the tape, kept elsewhere, which show it up if it is rewritten or rolled back."""

from cortex.memory.tape.witness.checking import Objection, Testimony, WitnessCheck
from cortex.memory.tape.witness.places import Witness, WitnessError
from cortex.memory.tape.witness.witnesses import Witnessed, Witnesses

__all__ = ["Objection", "Testimony", "Witness", "WitnessCheck", "WitnessError", "Witnessed", "Witnesses"]
