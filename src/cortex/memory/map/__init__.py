"""The map in words: the Tower, overviews, paths and surprises."""
