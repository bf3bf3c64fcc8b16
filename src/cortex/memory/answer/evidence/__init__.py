"""Gathers what a question is answered from: the best excerpts, with their threads and later text on their subject."""
