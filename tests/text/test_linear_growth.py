"""No text can stall the server: every pattern and text function is found and tried, so a new one needs no entry."""

import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import pytest
from support import growth, patterns

import sidecar

pytestmark = pytest.mark.slow

PIECES = [
    "a",
    "-",
    "<",
    "\n",
    " ",
    "`",
    '"',
    "(",
    "a ",
    "a\n",
    "Ab. ",
    "a.",
    "a/",
    "aB",
    "1. a\n",
    "- a\n",
    "a, ",
    "a and ",
]
PIECES += ["```\n", "<private>", "<system-reminder>", "token=", "é\u0301", "中", "error: a\n"]


def test_every_pattern_takes_linear_time():
    uses = patterns.in_package(Path(sidecar.__file__).parent)
    assert len(uses) > 200
    slow = [
        f"{use.where}: {use.method} of {use.pattern!r:.80} on {attack}"
        for use in uses
        if (attack := growth.attack_on(use.pattern, use.flags, use.method))
    ]
    assert not slow, "\n".join(slow)


def text_functions():
    """The public functions whose arguments are one text, and perhaps a size."""
    names = ["sidecar.hosts.shortening", "sidecar.hosts.host_text"]
    for package in ("sidecar.text", "sidecar.sessions", "sidecar.curation"):
        names += [each.name for each in pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}.")]
    for module in map(importlib.import_module, names):
        for name, function in inspect.getmembers(module, inspect.isfunction):
            needs = [p.annotation for p in inspect.signature(function).parameters.values() if p.default is p.empty]
            if function.__module__ == module.__name__ and name[0] != "_" and needs in ([str], [str, int]):
                yield f"{module.__name__}.{name}", lambda text, f=function, rest=(500,) * (int in needs): f(text, *rest)


def test_every_text_function_takes_linear_time():
    functions = dict(text_functions())
    assert len(functions) > 25
    attacks = [growth.Attack("We decided ", piece, " b") for piece in PIECES]
    slow = {name: attack for name, work in functions.items() if (attack := growth.outgrows(work, attacks, 4000))}
    assert not slow


@pytest.mark.parametrize(
    ("pattern", "method", "is_slow"),
    [
        (r"(a+)+$", "match", True),
        (r"key=(?:\w|\d\d)*;", "match", True),
        (r"\s+$", "search", True),
        (r"\s+$", "match", False),
        (r"(?m)^\s*\$ ", "findall", True),
        (r"[./~-]*\w+", "findall", True),
        (r"<!--.*?-->", "search", True),
        (r"id: \d+\d+x", "fullmatch", True),
        (r"a.*a.*", "fullmatch", True),
        (r"<[^<>]*>", "findall", False),
        (r"<[^>]{0,500}>", "findall", False),
    ],
)
def test_known_patterns_are_told_apart(pattern, method, is_slow, monkeypatch):
    if is_slow:
        monkeypatch.setattr(growth, "_STOP_SECONDS", 0.05)
    assert bool(growth.attack_on(pattern, 0, method)) == is_slow


@pytest.mark.parametrize("work", [re.compile(r"\s+$").search, lambda text: [text.count(each) for each in text]])
def test_quadratic_work_is_caught_by_its_growth_alone(work, monkeypatch):
    monkeypatch.setattr(growth, "_STOP_SECONDS", 60)
    assert growth.outgrows(work, growth.attacks(r"\s+$"), 500)


def found_in(source, folder, monkeypatch):
    package = folder / folder.name
    package.mkdir()
    (package / "__init__.py").write_text(f"import re\n{source}")
    monkeypatch.syspath_prepend(folder)
    return {use[1:] for use in patterns.in_package(package)}


def test_patterns_are_found_however_they_are_written(tmp_path, monkeypatch):
    source = """
A = re.compile("a", re.I)
B = "b"
TABLE = [re.compile(each) for each, _ in (("c", 1), ("d", 2))]
FIELD = dict(pattern="e")
def inner(pattern, text):
    return re.fullmatch(pattern, text)
def outer(text):
    local = f"{B}-{re.escape(text)}"
    return A.match(text), re.sub(local, "", text, flags=re.M), inner("f", text)
"""
    assert found_in(source, tmp_path, monkeypatch) == {
        ("a", re.I, "match"),
        ("b-word", re.M, "findall"),
        ("c", 0, "findall"),
        ("d", 0, "findall"),
        ("e", 0, "search"),
        ("f", 0, "fullmatch"),
    }


@pytest.mark.parametrize("source", ["def f(x): re.search(x, '')", "from re import sub", "find = re.search"])
def test_a_pattern_that_cannot_be_read_fails(source, tmp_path, monkeypatch):
    with pytest.raises(patterns.Unresolved):
        found_in(source, tmp_path, monkeypatch)
