"""Recording launches, and running them again."""
