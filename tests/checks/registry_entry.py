"""Checks deploy/server.json against the MCP registry's schema, and the README for the mark that proves ownership."""

import argparse
import json
import sys
from pathlib import Path
from urllib.request import urlopen

from jsonschema import Draft7Validator

CHECKOUT = Path(__file__).resolve().parents[2]


def main() -> None:
    entry = json.loads((CHECKOUT / "deploy/server.json").read_text(encoding="utf-8"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("schema", nargs="?", default=entry["$schema"], help="a path or URL; default: the entry's own")
    source = parser.parse_args().schema
    with urlopen(source if "://" in source else Path(source).resolve().as_uri(), timeout=30) as file:
        schema = json.load(file)
    validator = Draft7Validator(schema, format_checker=Draft7Validator.FORMAT_CHECKER)
    problems = [f"{error.json_path}: {error.message}" for error in validator.iter_errors(entry)]
    if schema.get("$id") != entry["$schema"]:
        problems.append(f"{source} is not the schema that the entry names")
    if (mark := f"<!-- mcp-name: {entry['name']} -->") not in (CHECKOUT / "README.md").read_text(encoding="utf-8"):
        problems.append(f"README.md lacks {mark}")
    if problems:
        sys.exit("\n".join(f"FAILED: {problem}" for problem in problems))
    print("Passed")


if __name__ == "__main__":
    main()
