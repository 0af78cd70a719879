"""Tables as editors save them, and mistakes in them. None of these needs a compiler."""

import os

import pytest

import cygrad

GOOD = """\
- name: twice(Tensor self) -> Tensor
  doc: Deux fois, à peu près.
  composite: >-
    self
    * 2
"""
NAME = "- name: bad(Tensor self) -> Tensor\n"
SQUARE = NAME + "  pointwise: self * self\n"
WHOLE = NAME + "  composite: self * 1\n"


def forward(formula, rest=""):
    return f"{NAME}  pointwise: {formula}\n  self: grad\n{rest}"


def sample(text):
    return f"{WHOLE}  samples:\n    calls:\n    - >-\n      {text}\n"


def with_parameter(text):
    return f"- name: bad(Tensor self, {text}) -> Tensor\n  pointwise: self\n  self: grad\n"


# The text after GOOD, the line within it, and the cause.
MISTAKES = {
    "typo": (SQUARE + "  self: grad * slef\n", 3, "did you mean 'self'"),
    "tab": (SQUARE + "\tself: grad\n", 3, "indented with a tab"),
    "non-breaking space": (SQUARE + "  self:\xa0grad\n  doc: A.\n", 3, "non-breaking space"),
    "code fence": (WHOLE + "```\n", 3, "the line is '```'"),
    "control character": (SQUARE + "  self: \x01\n", 3, "broken YAML"),
    "comment in a formula": (SQUARE + "  self: >\n    grad # a\n    * 2\n", 3, "has a comment"),
    "C++": (forward("self; system(1)"), 2, "not a Python expression"),
    "Python": (NAME + "  composite: __import__('os')\n", 2, "unknown name '__import__'"),
    "private helper": (NAME + "  composite: views.alias(self)\n", 2, "unknown name 'views'"),
    "private operator": (NAME + "  composite: _conj(self)\n", 2, "unknown name '_conj'"),
    "own method": (NAME + "  composite: self.twice()\n", 2, "not a method"),
    "unknown own": (NAME + "  composite: own.sin(self)\n", 2, "unknown name 'own.sin'"),
    "ambiguous": (
        NAME + "  composite: relu(self)\n" + WHOLE.replace("bad", "relu"), 2, "own.relu(...)",
    ),
    "repeated keyword": (NAME + "  composite: self.to(a=1, a=1)\n", 2, "repeated"),
    "huge integer": (forward("self * 0x" + "f" * 5000), 2, "beyond 64 bits"),
    "huge product": (forward("self * (9999999999 * 9999999999)"), 2, "64-bit"),
    "huge for integers": (forward("self * 1e300", "  dtypes: [int]\n"), 2, "64-bit"),
    "overflow": (forward("self * 10 ** 400"), 2, "cannot be computed"),
    "repeated text": (forward("self * ('a' * 99999999999)"), 2, "computes with text"),
    "powers of powers": (forward("(" * 25 + "self" + ") ** 3" * 25), 2, "too long"),
    "deep formula": (forward("-" * 100_000 + "self"), 2, "formula for 'pointwise'"),
    "never supported": (forward("unsupported"), 2, "in every case"),
    "unsupported string": (forward("gelu(self, approximate='*/')"), 2, "does not support"),
    "Python keyword": (with_parameter("Scalar lambda"), 1, "Python reserves 'lambda'"),
    "huge default": (with_parameter("float a=1" + "0" * 400), 1, "not a valid default"),
    "input": (with_parameter("int input"), 1, "rename one"),
    "truncation": (with_parameter("float a") + "  dtypes: all\n", 1, "would truncate"),
    "tangent": (with_parameter("int self_t") + "  result: self_t\n", 4, "rename the parameter"),
    "alias": (WHOLE + "  aliases: [__class__]\n", 3, "must list names"),
    "exports": (WHOLE + "  exports: [method]\n", 3, "takes no 'exports'"),
    "view": (NAME + "  kernel: self\n  self: grad\n  view: true\n", 4, "takes no 'view'"),
    "domain": (WHOLE + "  samples: {domain: positiv}\n", 3, "unknown domain"),
    "domain of nothing": (WHOLE + "  samples: {domain: {x: unit}}\n", 3, "names 'x'"),
    "no calls": (WHOLE + "  samples: {calls: []}\n", 1, "'calls' is empty"),
    "sample with code": (sample("__import__('os').getcwd()"), 3, "unknown name"),
    "sample with attribute": (sample("x.__self__"), 3, "unknown name '__self__'"),
    "sample with lambda": (sample("lambda: 1"), 3, "cannot contain"),
    "sample that escapes": (sample("x(2)), print(1"), 3, "not a list of arguments"),
}  # fmt: skip


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_reported_with_its_line(load, tmp_path, monkeypatch, mistake):
    monkeypatch.setenv("CXX", "no-such-compiler")
    text, line, cause = MISTAKES[mistake]
    with pytest.raises(ValueError) as caught:
        load(("\ufeff" + GOOD + text).replace("\n", "\r\n"))
    assert str(caught.value).startswith(f"{tmp_path / 'ops.yaml'}:{5 + line}: in entry 'bad': ")
    assert cause in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", ":1: the table has no entries"),
        ("- " * 200_000, ":1: .*(too deeply|nesting depth)"),
        (GOOD.encode("cp1252"), ":2: the table is not UTF-8"),
        (GOOD.replace("\n", "\r").encode("cp1252"), ":2: the table is not UTF-8"),
        (f"# \u010a\n{GOOD}".encode("utf-16") + b"\0\xdc#\0", ":7: the table is not UTF-8"),
        ("- name: f\n".encode("utf-16-le"), ":1: .*nor UTF-16 with a byte-order mark"),
        (f"{GOOD}# \x07\n".encode("utf-16"), ":6: .*characters are not allowed"),
        ("# New.\n- version: 2\n- [unknown]\n", ":2: .* version 2, .* up to 1; upgrade cygrad"),
        ("version: 2\noperators: []\n", ":1: .* version 2"),
        ("- version: one\n" + GOOD, ":1: the version must be a whole number"),
        (GOOD + "- version: 1\n", ":6: .* as the first item"),
    ],
    ids=[
        "empty", "deep", "code page", "code page and CR", "broken UTF-16", "unmarked UTF-16",
        "control character", "newer", "newer shape", "bad version", "late version",
    ],
)  # fmt: skip
def test_a_fault_of_the_whole_table(load, text, message):
    with pytest.raises(ValueError, match=message):
        load(text)


SAVED = {
    "plain": GOOD.encode(),
    "with a version": f"- version: 1\n{GOOD}".encode(),
    "byte-order mark": GOOD.encode("utf-8-sig"),
    "CRLF": GOOD.replace("\n", "\r\n").encode(),
    "CR": GOOD.replace("\n", "\r").encode(),
    "UTF-16": GOOD.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + GOOD).encode("utf-16-be"),
    "tabs between words": GOOD.replace(": ", ":\t").replace("Tensor ", "Tensor\t").encode(),
    "document markers": f"---\n{GOOD}...".encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_it_is_saved(load, form):
    twice = load(SAVED[form]).twice
    assert twice(cygrad.ones(())).item() == 2
    assert twice.__doc__.endswith("Deux fois, à peu près.")


@pytest.mark.parametrize("kind", [str, os.fsencode, lambda path: path])
def test_any_path(tmp_path, kind):
    path = tmp_path / "my öps\t(2) '$x\".yaml"
    path.write_text(f"{GOOD}# {kind.__name__}\n", "utf-8")
    assert cygrad.load_ops(kind(path)).twice(cygrad.ones(())).item() == 2


def test_a_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent.yaml"):
        cygrad.load_ops(tmp_path / "absent.yaml")


def test_names_that_cygrad_gained_after_version_1_stay_the_tables_own(load):
    ops = load("""
- name: values(Tensor self) -> Tensor
  doc: Three times as much.
  composite: 3 * self
- name: coalesce(Tensor self, int times) -> Tensor
  doc: Applies `values` again and again.
  composite: coalesce(values(self), times - 1) if times else self.clone()
- name: special_exp1(Tensor self) -> Tensor
  doc: Wraps its namesake.
  composite: 2 * special_exp1(self)
""")
    one = cygrad.ones(())
    assert ops.coalesce(one, 2).item() == 9
    assert ops.special_exp1(one) == 2 * cygrad.special.exp1(one)
