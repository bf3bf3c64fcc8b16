"""Applies the fences to text on the tape: to a model's answers, a user's statements and a caller's claims."""
