"""Tensors, the graph and the engine. Operators are reached only through `registry.ops`."""
