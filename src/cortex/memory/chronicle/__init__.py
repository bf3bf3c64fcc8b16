"""The Chronicle in words: timelines, and questions about time."""
