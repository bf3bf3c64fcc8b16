"""`python -m cortex`, for a process that must find the command without a PATH."""

from cortex.cli import main

main()
