__version__ = "0.1.0"
API_VERSION = "2.13.0"  # The version of PyTorch whose API cygrad follows.
