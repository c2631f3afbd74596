"""Finding a named function or class in source text."""

import pytest

from sidecar.hosts.definitions import hashes, named

# In each, INSIDE is within `roundTotal`, and OUTSIDE is not.
SOURCES = {
    "a.py": 'import OUTSIDE\n@cache(\n  INSIDE\n)\nasync def roundTotal(\n  a,\n):\n  x = """\n(INSIDE\n"""\n# )\n'
    "  return INSIDE\n\n# OUTSIDE\ndef other():\n  roundTotal(OUTSIDE)\n",
    "a.rb": "class Cart\n  def self.roundTotal(a)\n    <<~SQL\nINSIDE (\n    SQL\n  rescue\n    INSIDE\n  end\n"
    "  def other\n    OUTSIDE\n  end\nend\n",
    "a.js": "export default async function roundTotal(a) {\n  s = /[({]/ + `\n}`\n  INSIDE\n}\nroundTotal(OUTSIDE)\n",
    "b.ts": "export const roundTotal = async <T>(\n  a: T,\n): Promise<T> => {\n  INSIDE\n};\nconst b = OUTSIDE;\n",
    "c.tsx": "class Cart {\n  private roundTotal(a: number): string {\n    return <p>it's {INSIDE}</p>\n  }\n"
    "  b() {\n    if (roundTotal(1)) {\n      OUTSIDE\n    }\n    roundTotal(() => {\n      OUTSIDE\n    })\n  }\n}\n",
    "d.js": "const cart = {\n  roundTotal: async (a) =>\n    INSIDE,\n  other: OUTSIDE,\n}\n",
    "a.go": "func (c *Cart) roundTotal(a int) (int, error) {\nloop:\n\tINSIDE('{')\n}\n\nvar b = OUTSIDE\n",
    "a.rs": "impl<'a> Cart<'a> {\n  #[INSIDE]\n  pub(crate) async fn roundTotal<T>(a: &'a T) -> &'a T\n  where\n"
    "    T: Copy,\n  {\n    INSIDE\n  }\n  fn other() { OUTSIDE }\n}\n",
    "A.java": "class Cart {\n  @INSIDE\n  public static Map<String, int[]> roundTotal(int a)\n      throws Bad {\n"
    '    INSIDE("}");\n  }\n  int roundTotal() { INSIDE; }\n  int other() {\n    return roundTotal(OUTSIDE);\n  }\n}\n',
    "A.cs": "class Cart\n{\n  [Pure(INSIDE)]\n  public int roundTotal(int a)\n  {\n#if A\n    INSIDE;\n#endif\n  }\n"
    "  int roundTotal() => INSIDE;\n  int Other() => roundTotal(OUTSIDE);\n}\n",
    "a.c": "int roundTotal(int OUTSIDE);\nstatic struct sum *roundTotal(int a)\n{\nINSIDE;\n}\nint b = OUTSIDE;\n",
    "a.cpp": "int Cart::roundTotal(int a) const {\n  INSIDE;\n}\nint other() { OUTSIDE; }\n",
}


@pytest.mark.parametrize("path", SOURCES)
def test_only_an_edit_inside_a_definition_changes_its_hash(path):
    source = SOURCES[path]
    before = hashes(path, source)["roundTotal"]
    assert hashes(path, "\n\n" + source.replace("OUTSIDE", "EDITED"))["roundTotal"] == before
    pieces = source.split("INSIDE")
    for at in range(1, len(pieces)):
        edited = "INSIDE".join(pieces[:at]) + "EDITED" + "INSIDE".join(pieces[at:])
        assert hashes(path, edited)["roundTotal"] != before, edited
    assert "roundTotal" not in hashes(path, source.replace("roundTotal", "other2") + "\nroundTotal(1);\n")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("The total is rounded. Cart totals too, see round_total.py and lib/round_total", []),
        ("Keep `total` and round_total exact", ["total", "round_total"]),
        ("total() and the Cart class", ["total", "Cart"]),
        ("Cart.total and Cart#total, but not `subtotal`", ["Cart.total"]),
        ("Cart.LIMIT is 5", ["Cart"]),
    ],
)
def test_a_name_counts_only_where_it_is_written_as_code(text, names):
    assert named(text, "a.py", {"total", "round_total", "Cart", "Cart.total"}) == names
