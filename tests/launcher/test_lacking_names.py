"""Names that are only mentioned, and the launcher's effect in a running Python."""

from tests.launcher.test_launcher import launch, python  # noqa: F401

# ruff: noqa: F811


def test_they_can_be_mentioned_and_raise_when_used(launch):
    launch("""
        import abc, functools, typing, warnings
        import torch, functorch.dim, torch.distributed.fsdp.wrap, torch.jit._script
        from torch import SymInt, fx, float8_e5m2
        from torch.futures import Future
        from torch.nn import SyncBatchNorm
        from torch.onnx.errors import OnnxExporterError

        class Tracer(fx.Tracer, abc.ABC, torch.nn.Module): ...
        def typed(x: SymInt | int, y: typing.Optional[Future[int]]) -> None: ...
        assert not isinstance(3, (SymInt, fx.Proxy)) and isinstance(3, SymInt | int)
        assert issubclass(Tracer, fx.Tracer) and not hasattr(Tracer, "anything")
        functools.singledispatch(print).register(SyncBatchNorm, print)
        assert {torch.ops.aten.add.Tensor: 1}[torch.ops.aten.add.Tensor] == 1
        assert torch.ops.aten.add.Tensor is not torch.Tensor and callable(torch.Tensor.to_mkldnn)
        assert not hasattr(torch.ops.other, "kernel") and not hasattr(torch.ones(1), "to_mkldnn")
        assert issubclass(OnnxExporterError, Exception) and str(float8_e5m2) == "torch.float8_e5m2"

        for use, name in {
            "fx.symbolic_trace(typed)": "torch.fx.symbolic_trace", "Tracer()": "torch.fx.Tracer",
            "torch.masked.sum(1)": "torch.masked.sum", "SyncBatchNorm(2)": "SyncBatchNorm",
            "torch.ops.aten.add(1, 2)": "torch.ops.aten.add", "torch.hub.load('a')": "hub.load",
            "bool(torch._C._some_flag)": "_some_flag", "functorch.dim.dims(1)": "dim.dims",
            "torch.ones(1, dtype=float8_e5m2)": "float8_e5m2",
            "torch.ones(1).to(float8_e5m2)": "float8_e5m2",
            "torch.ones(1).sum(dtype=float8_e5m2)": "float8_e5m2",
        }.items():
            try:
                eval(use)
            except (NotImplementedError, TypeError) as error:
                assert name in str(error) and "cygrad" in str(error), error
            else:
                raise AssertionError(use)
    """)


def test_what_a_library_prepares_as_it_loads_raises_when_used(python):
    library = """
        import torch
        PLACE = torch.distributed.tensor.Shard(0)
        @torch.library.impl("a::b", "cpu")
        def kernel(): ...
    """
    script = """
        import library
        for use in (library.kernel, lambda: library.PLACE.is_shard()):
            try:
                use()
            except NotImplementedError as error:
                print(error)
        import acts
    """
    files = {
        "library.py": library,
        "run.py": script,
        "acts.py": "import torch; torch.hub.set_dir('a')",
    }
    done = python("-m", "cygrad", "run.py", files=files)
    assert done.stdout.splitlines() == [
        "cygrad lacks torch.library.impl()",
        "cygrad lacks torch.distributed.tensor.Shard().is_shard",
    ]  # fmt: skip
    assert done.stderr.endswith("cygrad lacks torch.hub.set_dir\n")


def test_markers_questions_and_other_names(launch):
    launch("""
        import torch, cygrad, functorch
        from torch._dynamo import disable
        from torch.distributions.normal import _Number
        from torch.nn.modules.module import _IncompatibleKeys
        assert torch.fx.wrap(len) is len and disable is torch.compiler.disable
        assert torch.onnx.is_in_onnx_export() is torch.mtia.is_available() is False
        assert torch.finfo(torch.float8_e4m3fn).max == 448 and isinstance(1.0, _Number)
        assert torch.functional.einsum is torch.einsum and functorch.vmap is torch.vmap
        assert torch._tensor.Tensor is torch.Tensor
        assert torch.torch is torch
        assert torch._C._nn.linear is torch.nn.functional.linear
        assert isinstance(torch.nn.ReLU().load_state_dict({}), _IncompatibleKeys)
        assert torch._C._nn._parse_to("cpu", torch.half)[:2] == (torch.device("cpu"), torch.half)
        assert not any(hasattr(cygrad, name) for name in ("fx", "onnx", "SymInt", "_dynamo"))

        class Loud(torch.Tensor):
            @classmethod
            def __torch_function__(cls, func, types, args=(), kwargs=None):
                with torch._C.DisableTorchFunctionSubclass():
                    return func(*args) + 1
        result = torch.sin(torch.zeros(1).as_subclass(Loud))
        assert type(result) is torch.Tensor and result.item() == 1
    """)


def test_every_recorded_name_resolves(launch):
    launch("""
        import importlib, pkgutil, torch
        from cygrad._launcher import names
        for owner in names._lines().keys() - {"torch.utils.tensorboard"}:
            found = torch.Tensor if owner == "torch.Tensor" else importlib.import_module(owner)
            for name in names.recorded(owner):
                if (owner, name) != ("torch.utils", "tensorboard"):
                    getattr(found, name)
    """)


def test_none_of_it_reaches_plain_cygrad(python):
    code = """
import sys, cygrad
assert not hasattr(cygrad, "fx") and not hasattr(cygrad.nn, "SyncBatchNorm")
assert not hasattr(cygrad.Tensor, "to_mkldnn") and cygrad.Tensor.__module__.startswith("cygrad")
assert not any("_launcher" in name for name in sys.modules)
"""
    assert python("-c", code).stderr == ""


def test_tensors_name_torch_as_their_home_and_their_pickles_do_not(launch, python):
    launch("""
        import pickle, torch
        values = torch.ones(1), torch.nn.Parameter(torch.ones(1))
        assert [type(each).__module__.split(".")[0] for each in values] == ["torch"] * 2
        open("file", "wb").write(pickle.dumps(values))
    """)
    code = "import pickle; print(*(type(x).__name__ for x in pickle.load(open('file', 'rb'))))"
    assert python("-c", code).stdout == "Tensor Parameter\n"


def test_a_running_python_can_switch(python):
    code = """
import subprocess, sys, cygrad, cygrad.nn
cygrad.load_ipython_extension(None)
import torch
cygrad.as_torch()
assert torch.nn is cygrad.nn and torch.nn.SyncBatchNorm
subprocess.run([sys.executable, "-c", "import torch; print(torch.nn.__name__)"])
"""
    done = python("-c", code)
    assert (done.stdout, done.stderr) == ("cygrad.nn\n", "")
    late = python("-c", "import sys, cygrad; sys.modules['torch'] = sys; cygrad.as_torch()")
    assert "PyTorch is already imported" in late.stderr


def test_an_object_that_is_no_tensor_takes_calls_before_any_subclass_or_mode_exists(launch):
    launch("""
        import torch
        class Duck:
            @classmethod
            def __torch_function__(cls, func, types, args=(), kwargs=None):
                return func.__name__
        x, duck = torch.ones(1), Duck()
        found = torch.sin(duck), x.add(duck), x * duck, x < duck, x[duck], torch.ones_like(duck)
        assert found == ("sin", "add", "mul", "lt", "__getitem__", "ones_like")
    """)


def test_the_old_constructors_of_sparse_tensors(launch):
    launch("""
        import torch
        made = torch.sparse.FloatTensor(torch.tensor([[1], [0]]), torch.ones(1), torch.Size([2, 2]))
        assert made.to_dense().tolist() == [[0, 0], [1, 0]]
        assert torch.dsmm(made, torch.ones(2, 1)).tolist() == [[0], [1]]
        assert torch.sparse.DoubleTensor(1, 2).to_dense().tolist() == [[0, 0]]
    """)
