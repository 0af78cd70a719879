"""Batches and tangents, beneath `vmap` and forward mode."""
