"""The handwritten functions and `Tensor` methods that the public modules export or share."""
