"""Helpers for words, names, numbers and sentences. No model takes part."""
