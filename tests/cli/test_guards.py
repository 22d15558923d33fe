import json
from pathlib import Path

from affinitas.cli.messages import printable


def test_guarded_cells_are_counted_even_when_quiet(run):
    rows = ({"name": name, "x": x} for name, x in [("=1+1", 0.5), ("b", 1), ("@SUM(A1)", 9)])
    Path("in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    result = run("cluster in.jsonl -k 2 -q")
    assert result.column("name") == ["'=1+1", "b", "'@SUM(A1)"]
    assert "apostrophe before 2 cells" in result.err
    assert run("cluster in.jsonl -k 2 -q -o out.parquet").err == ""


def test_a_message_cannot_turn_round():
    assert printable("a\u202eb\n\u2067c\x9b") == "a\\u202eb \\u2067c\\x9b"
