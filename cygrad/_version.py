__version__ = "0.2.0"
API_VERSION = "2.13.0"  # The version of PyTorch whose API cygrad follows.
