"""Answering: from a question to a quoted answer with its certificate, a guess or a refusal."""
