"""The one error that the builder raises."""


class BuildError(Exception):
    """A build failed. Its text is the whole message for the user."""
