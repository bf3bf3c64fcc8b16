"""The report that the user asks for: the day and the week first, and then what the policy has found."""

from cortex.focus.report.page import Overview, write_overview

__all__ = ["Overview", "write_overview"]
