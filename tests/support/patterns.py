"""Finds every regular expression in a module, and the methods that it is used with, by reading the source."""

import ast
import importlib
import re
from collections.abc import Iterator
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

# For each function of `re` that takes a pattern, the position of its flags.
_FLAGS_AT = {"compile": 1, "match": 2, "fullmatch": 2, "search": 2, "findall": 2, "finditer": 2, "split": 3}
_FLAGS_AT |= {"sub": 4, "subn": 4}
_MAY_USE = (ast.ImportFrom, ast.alias, ast.Attribute, ast.Call, ast.keyword)
_ONCE = ("match", "fullmatch", "search")  # the other methods go on after a match, as `findall` does


class Use(NamedTuple):
    where: str
    pattern: str | bytes
    flags: int
    method: str


class Unresolved(Exception):
    pass


def in_package(folder: Path) -> list[Use]:
    trees = {path: ast.parse(path.read_text()) for path in sorted(folder.rglob("*.py"))}
    mentions: dict[str, list[ast.AST]] = {}
    nodes = {tree: [tree] for tree in trees.values()}
    for tree, found in nodes.items():
        for node in found:
            for child in ast.iter_child_nodes(node):
                child.parent = node
                found.append(child)
            if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
                node.tree = tree
                mentions.setdefault(node.id if isinstance(node, ast.Name) else node.attr, []).append(node)
    uses = {}
    for path, tree in trees.items():
        file = path.relative_to(folder.parent)
        module = _Module(".".join(file.with_suffix("").parts).removesuffix(".__init__"), tree, mentions)
        for node in (each for each in nodes[tree] if isinstance(each, _MAY_USE)):
            where = f"{file}:{node.lineno}"
            try:
                uses |= {found: Use(where, *found) for found in module.uses(node)}
            except Unresolved as error:
                raise Unresolved(f"{where}: cannot tell what pattern this is: {error}") from error
    return list(uses.values())


class _Module:
    def __init__(self, name, tree, mentions):
        self.name, self.tree, self.mentions = name, tree, mentions
        # A private function that only compiles its argument is checked where it is called, as `re.compile` is.
        self.compilers = {
            each.name: each
            for each in tree.body
            if isinstance(each, ast.FunctionDef)
            and each.name.startswith("_")
            and each.returns
            and ast.unparse(each.returns).strip("'").startswith("re.Pattern")
            and len(each.args.args) == 1
            and f"re.compile({each.args.args[0].arg})" in ast.unparse(each)
        }

    def is_in_compiler(self, call):
        return any(call in ast.walk(function) for function in self.compilers.values())

    @property
    def scope(self):
        return vars(importlib.import_module(self.name))

    def uses(self, node) -> Iterator[tuple]:
        match node:
            case ast.ImportFrom(module="re") | ast.alias(name="re", asname=str()):
                raise Unresolved("write `import re`")
            case ast.Attribute(value=ast.Name(id="re"), attr=method) if method in _FLAGS_AT:
                call = node.parent
                if not (isinstance(call, ast.Call) and call.func is node and call.args):
                    raise Unresolved(f"call re.{method} directly, with the pattern first")
                if method == "compile" and self.is_in_compiler(call):
                    return
                flags = call.args[_FLAGS_AT[method] :] + [each.value for each in call.keywords if each.arg == "flags"]
                methods = self.methods(call) if method == "compile" else {method}
                yield from product(self.patterns(call.args[0]), self.values(flags[0]) if flags else [0], _runs(methods))
            case ast.Call(func=ast.Name(id=name), args=[pattern]) if name in self.compilers:
                yield from product(self.patterns(pattern), [0], _runs(self.methods(node)))
            case ast.keyword(arg="pattern"):
                yield from product(self.patterns(node.value), [0], ["search"])

    def patterns(self, node):
        found = self.values(node)
        if not found or not all(isinstance(each, str | bytes) for each in found):
            raise Unresolved(ast.unparse(node))
        return found

    def methods(self, call):
        """What a compiled pattern is used for. If it is passed around, assume the most costly method."""
        places = [call]
        if isinstance(call.parent, ast.Assign) and isinstance(name := call.parent.targets[0], ast.Name):
            named = self.mentions.get(name.id, [])
            places = [each for each in named if each.tree is self.tree or not name.id.startswith("_")]
        return {getattr(each.parent, "attr", "findall") for each in places} - {"pattern"} or {"findall"}

    def values(self, node) -> list:
        """Every value that an expression can have. Escaped text is stood in for by a word."""
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Name(id="re"), attr="escape")):
                return ["word"]
            case ast.Call(func=ast.Attribute(value=between, attr="join"), args=[parts]) if (
                "map(re.escape," in ast.unparse(parts)
            ):
                return [f"word{each}word" for each in self.values(between)]
            case ast.Name():
                return self.bound(node)
            case ast.IfExp():
                return self.values(node.body) + self.values(node.orelse)
            case ast.JoinedStr():
                return ["".join(parts) for parts in product(*map(self.values, node.values))]
            case ast.FormattedValue():
                return [str(each) for each in self.values(node.value)]
            case ast.BinOp(op=ast.Add()):
                return [left + right for left, right in product(self.values(node.left), self.values(node.right))]
            case ast.Attribute() if not self.is_global(node.value):
                # A field of some object: take it from all of the module's objects that have such a field.
                objects = _within(list(self.scope.values()))
                return [getattr(o, node.attr) for o in objects if not isinstance(o, type) and hasattr(o, node.attr)]
        names = [each for each in ast.walk(node) if isinstance(each, ast.Name)]
        own = {each.id for each in names if isinstance(each.ctx, ast.Store)}
        local = {each.id: self.bound(each) for each in names if each.id not in own and not self.is_global(each)}
        try:
            return [
                eval(ast.unparse(node), self.scope | dict(zip(local, chosen, strict=True)))
                for chosen in product(*local.values())
            ]
        except Exception as error:
            raise Unresolved(ast.unparse(node)) from error

    def is_global(self, node):
        return isinstance(node, ast.Name) and not _binders(node)

    def bound(self, name):
        binders = _binders(name)
        if not binders and name.id in self.scope:
            return [self.scope[name.id]]
        found = []
        for binder in binders:
            if isinstance(binder, ast.arg):
                found += self.passed(binder)
                continue
            path = []
            while isinstance(binder.parent, ast.Tuple):
                path.insert(0, binder.parent.elts.index(binder))
                binder = binder.parent
            match binder.parent:
                case ast.For(iter=source) | ast.comprehension(iter=source):
                    values = [each for many in self.values(source) for each in many]
                case ast.Assign(value=source) | ast.AnnAssign(value=source) | ast.NamedExpr(value=source):
                    values = self.values(source)
                case _:
                    raise Unresolved(name.id)
            for index in path:
                values = [each[index] for each in values]
            found += values
        if not found:
            raise Unresolved(name.id)
        return found

    def passed(self, parameter):
        """What the callers in this module give for a parameter."""
        function = parameter.parent.parent
        order = [each.arg for each in function.args.args if each.arg != "self"]
        found = []
        for mention in self.mentions.get(getattr(function, "name", ""), []):
            if mention.tree is self.tree:
                if not isinstance(call := mention.parent, ast.Call):
                    raise Unresolved(parameter.arg)
                given = dict(zip(order, call.args, strict=False)) | {each.arg: each.value for each in call.keywords}
                if parameter.arg not in given:
                    raise Unresolved(parameter.arg)
                found += self.values(given[parameter.arg])
        return found


def _runs(methods):
    return sorted({each if each in _ONCE else "findall" for each in methods})


@cache
def _binders(name):
    """The nodes that give a local name its value, in the nearest loop, function or comprehension that has any."""
    scope = name
    while scope := getattr(scope, "parent", None):
        if isinstance(scope, ast.For) and (
            found := [each for each in ast.walk(scope.target) if getattr(each, "id", "") == name.id]
        ):
            return found
        if isinstance(scope, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) or hasattr(scope, "generators"):
            found = [
                each
                for each in ast.walk(scope)
                if (isinstance(each, ast.arg) and each.arg == name.id)
                or (isinstance(each, ast.Name) and each.id == name.id and isinstance(each.ctx, ast.Store))
            ]
            if found:
                return found
    return []


def _within(value, depth=4):
    if not isinstance(value, type(re)):
        yield value
    if depth and isinstance(value, dict | list | tuple | set | frozenset):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _within(each, depth - 1)
