"""The dead tensors and storages that wait to be used again."""
