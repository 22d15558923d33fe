"""Time reading and writing a large CSV, beside pandas: `python benchmarks/files.py`."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from affinitas import tables


def customers(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    cities = ["Oslo", "São Paulo", "Washington, D.C.", "北京"]
    measures = {f"x{n}": rng.normal(100, 30, rows).round(3) for n in range(6)}
    return pd.DataFrame({"id": np.arange(rows), "city": rng.choice(cities, rows), **measures})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    rows = np.arange(arguments.rows)
    result = {
        "cluster": rows % 50,
        "exemplar_row": rows % 50,
        "is_exemplar": rows < 50,
        "similarity": -np.random.default_rng(1).random(len(rows)),
    }

    def with_pandas(source: Path, target: Path) -> None:
        pd.read_csv(source).assign(**result).to_csv(target, index=False)

    def with_affinitas(source: Path, target: Path) -> None:
        table = tables.read(source)
        tables.prepare(table)  # pandas parses the numbers as it reads, so this counts too
        tables.write_table(tables.with_clusters(table, **result), target, [source])

    times = {with_pandas: [], with_affinitas: []}
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "in.csv")
        customers(len(rows)).to_csv(source, index=False)
        print(f"{len(rows):,} rows, {source.stat().st_size / 1e6:.0f} MB")
        for _ in range(arguments.repeats):
            for run, seconds in times.items():
                start = time.perf_counter()
                run(source, Path(folder, "out.csv"))
                seconds.append(time.perf_counter() - start)
    theirs, ours = (min(seconds) for seconds in times.values())
    print(f"pandas {theirs:.2f} s, affinitas {ours:.2f} s, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
