"""Plans: their types, the rules that compile questions to them, and running them."""
