"""The named tuples that operators with several results return, added as the operators load."""
