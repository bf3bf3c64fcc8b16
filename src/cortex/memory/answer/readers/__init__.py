"""Readers propose answers. Only the fences let one out."""
