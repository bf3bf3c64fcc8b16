"""PDFs. `reader` is the way in."""
