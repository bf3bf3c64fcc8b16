"""A language model at work: the Choir, its prompts and notes, and its calibration."""
