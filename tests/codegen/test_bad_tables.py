"""A bad table is refused with its file, line, entry and cause, before anything is written."""

from pathlib import Path

import pytest

from codegen.errors import TableError
from codegen.generate import generate

GOOD = """\
- name: twice(Tensor self) -> Tensor
  doc: Doubles.
  pointwise: 2 * self
  self: 2 * grad
"""
NAME = "- name: bad(Tensor self) -> Tensor\n"
POINTWISE = NAME + "  pointwise: self * self\n"

# The text after GOOD, the line within it, and the cause.
FAULTS = {
    "broken YAML": (POINTWISE + "  self: grad: 2\n", 3, "broken YAML"),
    "tab": (POINTWISE + "\tself: grad\n", 3, "broken YAML"),
    "repeated key": (POINTWISE + "  self: grad\n  self: grad\n", 4, "'self' is repeated"),
    "unknown key": (POINTWISE + "  self: grad\n  dtype: all\n", 4, "did you mean 'dtypes'"),
    "unknown cast": (POINTWISE + "  self: grad\n  autocast: {mps: lower}\n", 4, "cpu and cuda"),
    "inner cast": (POINTWISE + "  self: grad\n  autocast: inner\n", 4, "only a composite"),
    "missing formula": (POINTWISE, 1, "formula for 'self' is missing"),
    "empty formula": (POINTWISE + "  self:\n", 3, "formula for 'self' is missing"),
    "no forward": (NAME + "  self: grad\n", 1, "exactly one of"),
    "unknown name": (POINTWISE + "  self: grad * slef\n", 3, "did you mean 'self'"),
    "unknown function": (POINTWISE + "  self: thrice(grad)\n", 3, "unknown name 'thrice'"),
    "arity of an entry": (POINTWISE + "  self: twice(grad, self)\n", 3, "wrong number"),
    "arity of a primitive": (NAME + "  pointwise: exp(self, 2)\n  self: grad\n", 2, "wrong number"),
    "arity in a composite": (NAME + "  composite: twice()\n", 2, "wrong number"),
    "syntax": (POINTWISE + "  self: grad *\n", 3, "not a Python expression"),
    "forgotten grad": (POINTWISE + "  self: 2 * self\n", 3, "does not use 'grad'"),
    "result in forward": (NAME + "  pointwise: result\n  self: grad\n", 2, "unknown name"),
    "branch on data": (POINTWISE + "  self: grad if self == 0 else -grad\n", 3, "on the data"),
    "order on data": (POINTWISE + "  self: grad if self > 0 else -grad\n", 3, "on the data"),
    "text": (POINTWISE + "  self: grad * 'x'\n", 3, "not a number"),
    "division by zero": (POINTWISE + "  self: grad * (1 / 0)\n", 3, "cannot be computed"),
    "code": (NAME + "  composite: __import__('os')\n", 2, "unknown name '__import__'"),
    "attribute": (NAME + "  composite: self.__class__\n", 2, "unknown name '__class__'"),
    "lambda": (NAME + "  composite: '(lambda: self)()'\n", 2, "cannot call"),
    "helper": (NAME + "  composite: views.nothing\n", 2, "unknown name"),
    "real only": (
        NAME + "  pointwise: erf(self)\n  self: grad\n  dtypes: [complex]\n", 2, "not defined for",
    ),
    "fraction of integers": (
        NAME + "  pointwise: 0.5 * self\n  self: grad\n  dtypes: [int]\n", 2, "not an integer",
    ),
    "recursion": (NAME + "  pointwise: bad(self)\n  self: grad\n", 2, "in terms of itself"),
    "type": ("- name: bad(Tensr self) -> Tensor\n", 1, "unknown type 'Tensr'"),
    "signature": ("- name: bad(Tensor self)\n", 1, "must look like"),
    "parameter": ("- name: bad(Tensor x, Tensor x) -> Tensor\n", 1, "'x' is repeated"),
    "reserved": ("- name: bad(Tensor grad) -> Tensor\n", 1, "reserved"),
    "default": ("- name: bad(Tensor x, int n=f()) -> Tensor\n", 1, "must be a literal"),
    "node": (POINTWISE + "  self: grad\n  node: 'X): pass #'\n", 4, "must look like"),
    "tag": (POINTWISE + "  self: !!python/name:os.system x\n", 3, "tags"),
    "tangent": (POINTWISE + "  self: grad\n  result: self\n", 4, "reads no tangent"),
}  # fmt: skip


@pytest.fixture
def project(tmp_path):
    (tmp_path / "_ops").symlink_to(Path(__file__).parents[2] / "cygrad" / "_ops")

    def run(text):
        (tmp_path / "table.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        generate(tmp_path / "table.yaml", tmp_path)
        return output_in(tmp_path)

    return run


def output_in(folder):
    return {p.name: (p.read_text(), p.stat().st_mtime_ns) for p in folder.glob("_generated/*")}


@pytest.mark.parametrize("fault", FAULTS)
def test_fault_is_located_and_the_last_output_stays(project, tmp_path, fault):
    text, line, cause = FAULTS[fault]
    before = project(GOOD)
    with pytest.raises(TableError) as caught:
        project(GOOD + text)
    message = str(caught.value)
    assert message.startswith(f"{tmp_path / 'table.yaml'}:{4 + line}: in entry 'bad': ")
    assert cause in message
    assert output_in(tmp_path) == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD + GOOD, r":5: in entry 'twice': the name is repeated; it is also at line 1"),
        (GOOD + GOOD.replace("twice", "twice_"), r":5: .*'twice_' is repeated"),
        ("name: twice\n", r":1: a table is a list"),
        (GOOD + "- twice\n", r":5: an entry is a mapping"),
        (GOOD + "- doc: Nameless.\n", r":5: the entry has no name"),
        (GOOD.encode() + b"# \xe9\n", r":5: the table is not UTF-8"),
    ],
)
def test_faults_of_the_whole_table(project, text, message):
    with pytest.raises(TableError, match=message):
        project(text)


def test_line_endings_and_a_byte_order_mark_change_nothing(project):
    outputs = project("\ufeff" + GOOD.replace("\n", "\r\n")), project(GOOD)
    for each in outputs:
        del each["__init__.py"]  # It holds a digest of the table's bytes.
    assert outputs[0] == outputs[1]


def test_an_entry_in_a_new_family_leaves_other_sources_untouched(project):
    before = project(GOOD)
    after = project(GOOD + "# == more ==\n" + GOOD.replace("twice", "again"))
    compiled = [name for name in before if name.endswith((".pyx", ".cpp"))]
    assert len(compiled) == 2
    assert all(after[name] == before[name] for name in compiled)
