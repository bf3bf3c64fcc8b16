"""A stand-in for a language model, whose replies a test chooses."""

import re


class Scripted:
    """It gives its `answer` only when it has been shown all that it `needs`, so a test also checks the evidence."""

    def __init__(self, answer="Unknown", needs=(), rewritten="", hops=""):
        self._answer, self._needs, self._rewritten, self._hops = answer, needs, rewritten, hops
        self.shown = []

    def __call__(self, prompt):
        last = re.split(r"(?i)\buser: ", prompt)[-1]
        if "Last message:" in prompt:
            return self._rewritten
        if "Break the question" in prompt:
            return self._hops
        self.shown.append(last)
        if not all(words in last for words in self._needs):
            return "Unknown"
        if isinstance(self._answer, dict):
            asked = last.rpartition("Question:")[2]
            return next((answer for words, answer in self._answer.items() if words in asked), "Unknown")
        return self._answer
