"""The plain look-up: picks passages, has the reader mark them, and weighs what it finds."""
