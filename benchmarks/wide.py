"""Every feature at 100, 5,000 and 100,000 points, from Python and from the command line."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import arguments, best_time, fit, header, mixture, row, seconds, timed
from matplotlib.figure import Figure
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.neighbors import kneighbors_graph

import affinitas
from affinitas import plot
from affinitas.report import write_report
from affinitas.text import cluster_texts

SIZES = (100, 5_000, 100_000)
VECTOR_AFFINITIES = ("euclidean", "l2", "manhattan", "cosine", "correlation", "minimax")
EDIT_DISTANCES = ("levenshtein", "jaro_winkler")


def phrases(rng, n, words):
    vocabulary = [
        "".join(rng.choice(list("etaoinshrdlucm"), rng.integers(4, 10))) for _ in range(3000)
    ]
    return [" ".join(vocabulary[w] for w in each) for each in rng.zipf(1.3, (n, words)) % 3000]


def python_jobs(folder, n):
    rng = np.random.default_rng(n)
    X, places = mixture(rng, n), rng.uniform([-60, -180], [70, 180], (n, 2))
    names, texts, weight = (
        [p.replace(" ", "") for p in phrases(rng, n, 2)],
        phrases(rng, n, 9),
        rng.pareto(2, n),
    )
    counts = sparse.random_array((n, 5000), density=0.004, format="csr", rng=rng)
    model = fit(X)
    path, tree = affinitas.preference_path(X[:5000]), affinitas.exemplar_hierarchy(model, X)

    def drawn(function, *arguments):
        return lambda: function(*arguments, ax=Figure().subplots()).figure.savefig(folder / "a.png")

    return {
        **{name: lambda name=name: fit(X, affinity=name) for name in VECTOR_AFFINITIES},
        "haversine": lambda: fit(places, affinity="haversine"),
        "sparse cosine": lambda: fit(counts, affinity="cosine"),
        **{name: lambda name=name: fit(names, affinity=name) for name in EDIT_DISTANCES},
        "callable": lambda: fit(X, affinity=lambda A, B: -cdist(A, B)),
        "weights": lambda: fit(X, weight),
        "n_clusters=50": lambda: fit(X, n_clusters=50),
        "n_neighbors=30": lambda: fit(X, n_neighbors=30),
        "certify": lambda: fit(X, certify=True),
        "auto": lambda: fit(X, preference="auto"),
        "path": lambda: affinitas.preference_path(X),
        "range": lambda: affinitas.preference_range(X),
        "hierarchy and cut": lambda: affinitas.exemplar_hierarchy(model, X).cut(3),
        "predict": lambda: model.predict(X),
        "texts": lambda: cluster_texts(texts),
        "plot clusters": drawn(plot.clusters, model, X),
        "plot heatmap": drawn(plot.heatmap, model, X),
        "plot convergence": drawn(plot.convergence, model),
        "plot path": drawn(plot.path, path),
        "plot dendrogram": drawn(plot.dendrogram, tree),
        "report": lambda: write_report(folder / "a.html", model, X),
    }


def command_jobs(folder, n):
    rng = np.random.default_rng(n)
    frame = pd.DataFrame(mixture(rng, n).round(4), columns=list("abcdefgh"))
    frame.to_csv(folder / "in.csv", index=False)
    frame.to_csv(folder / "in.csv.gz", index=False)
    frame.to_parquet(folder / "in.parquet")
    frame.to_json(folder / "in.jsonl", orient="records", lines=True)
    frame.to_excel(folder / "in.xlsx", index=False)
    np.save(folder / "in.npy", frame.to_numpy())
    (folder / "in.txt").write_text("\n".join(phrases(rng, n, 9)))
    names = [name.replace(" ", "") for name in phrases(rng, n, 2)]
    pd.DataFrame({"name": names}).to_csv(folder / "names.csv", index=False)
    places = {"latitude": rng.uniform(-60, 70, n), "longitude": rng.uniform(-180, 180, n)}
    pd.DataFrame(places | {"people": rng.pareto(2, n)}).to_csv(folder / "places.csv", index=False)
    linked = kneighbors_graph(frame.to_numpy(), 20, mode="distance")
    sparse.save_npz(folder / "graph.npz", -linked)
    commands = [
        *(
            f"cluster in.{kind} -k 20 -o out.{kind}"
            for kind in ("csv", "csv.gz", "parquet", "jsonl", "xlsx")
        ),
        "cluster in.npy -k 20",
        "cluster in.txt",
        *(f"cluster in.csv --affinity {name}" for name in VECTOR_AFFINITIES),
        "cluster places.csv --affinity haversine --weight people",
        *(f"cluster names.csv --text name --affinity {name}" for name in EDIT_DISTANCES),
        "cluster graph.npz --affinity precomputed",
        "cluster in.csv --preference median --certify",
        "cluster in.csv --plot a.png --report a.html --save-model a.model",
        "explore in.csv",
        "predict a.model in.csv",
    ]
    run = {"cwd": folder, "capture_output": True, "check": True}
    return {
        f"`{c}`": lambda c=c: subprocess.run([sys.executable, "-m", "affinitas", *c.split()], **run)
        for c in commands
    }


def by_size(title, jobs_of, time_of, folder, sizes):
    times = [{name: time_of(job) for name, job in jobs_of(folder, n).items()} for n in sizes]
    header(title, *(f"{n:,} points" for n in sizes))
    for name in times[0]:
        row(name, *(seconds(each[name]) for each in times))


if __name__ == "__main__":
    options = arguments(__doc__, most="leave out sizes above this")
    sizes, cases = (
        [n for n in SIZES if n <= (options.most or n)],
        options.cases or ["python", "commands"],
    )
    with tempfile.TemporaryDirectory() as name:
        if "python" in cases:
            by_size("from Python", python_jobs, best_time, Path(name), sizes)
        if "commands" in cases:
            by_size(
                "whole command", command_jobs, lambda job: timed(job, 1e-9)[0], Path(name), sizes
            )
