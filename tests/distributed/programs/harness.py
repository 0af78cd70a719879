"""What the programs share. It spares each rank the import of pytest."""

import contextlib
import hashlib
import json
import re
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np

import cygrad.distributed as dist

TIMEOUT = timedelta(seconds=120)


@contextlib.contextmanager
def raises(kind, pattern):
    try:
        yield
    except kind as error:
        assert re.search(pattern, str(error)), error
    else:
        raise AssertionError(f"no {kind.__name__} was raised")


def same(tensor, expected):
    np.testing.assert_array_equal(tensor.detach().cpu().numpy(), expected)


def digest(tensors):
    parts = [b"none" if t is None else t.detach().cpu().numpy().tobytes() for t in tensors]
    return hashlib.sha256(b"".join(parts)).hexdigest()


def report(result):
    Path(sys.argv[1], f"{dist.get_rank()}.json").write_text(json.dumps(result))


def run_checks(names):
    report({name: check() for name, check in list(names.items()) if name.startswith("check_")})
