"""Every feature at 100, 5,000 and 100,000 points, and awkward inputs beside the peers."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import kmedoids
import naffprop
import numpy as np
import pandas as pd
from common import arguments, header, row, seconds, timed
from matplotlib.figure import Figure
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.metrics import pairwise_distances

import affinitas
from affinitas import AffinityPropagation, plot
from affinitas.report import write_report
from affinitas.text import cluster_texts

SIZES = (100, 5_000, 100_000)
R_FIT = """suppressMessages(library(apcluster)); x <- as.matrix(read.table('{path}'))
cat(system.time(suppressWarnings(apcluster(negDistMat(r = 2), x{preference})))[['elapsed']])"""


def best_time(job):
    """Quick jobs are repeated, so that loading kernels does not count."""
    took = timed(job, 0.2)[0]
    return min(took, timed(job, 0.2)[0]) if took < 2 else took


def fit(X, weight=None, **options):
    return AffinityPropagation(**options).fit(X, sample_weight=weight)


def mixture(rng, n, d=8):
    return rng.normal(size=(n, d)) + rng.normal(0, 3, (20, d))[rng.integers(20, size=n)]


def phrases(rng, n, words):
    vocabulary = [
        "".join(rng.choice(list("etaoinshrdlucm"), rng.integers(4, 10))) for _ in range(3000)
    ]
    return [" ".join(vocabulary[w] for w in each) for each in rng.zipf(1.3, (n, words)) % 3000]


def awkward(rng, n):
    """Each input, and its preference as a multiple of the median."""
    return {
        "uniform noise": (rng.random((n, 5)), 1),
        "heavy tails": (rng.standard_cauchy((n, 3)), 1),
        "many duplicates": (mixture(rng, n, 2).round(), 1),
        "sorted rows": (np.sort(mixture(rng, n), axis=0), 1),
        "1 dimension": (mixture(rng, n, 1), 1),
        "2,000 dimensions": (mixture(rng, n, 2000).astype("f4"), 1),
        "very low preference": (mixture(rng, n), 1e4),
        "very high preference": (mixture(rng, n), 1e-4),
    }


def inputs(folder, sizes):
    """R and naffprop take minutes at 5,000 points, so the peers meet a smaller middle size."""
    header(
        "input",
        "points",
        "affinitas",
        "scikit-learn",
        "naffprop",
        "R apcluster",
        "n_clusters=10",
        "FasterPAM",
    )
    for n in sorted({*sizes, 1000}):
        for name, (X, factor) in awkward(np.random.default_rng(n), n).items():
            sample = X[:: 1 + n // 500]
            given = (
                {}
                if factor == 1
                else {"preference": -factor * np.median(cdist(sample, sample, "sqeuclidean"))}
            )
            ours = [best_time(lambda X=X, o=o: fit(X, **o)) for o in (given, {"n_clusters": 10})]
            peers = [None] * 4
            if n <= 1000:
                for j, library in enumerate((cluster, naffprop)):
                    peers[j] = timed(
                        lambda X=X, f=library.AffinityPropagation, o=given: f(**o).fit(X), 0.1
                    )[0]
                if shutil.which("Rscript"):
                    np.savetxt(folder / "X.txt", X)
                    program = R_FIT.format(
                        path=folder / "X.txt",
                        preference="".join(f", p = {p}" for p in given.values()),
                    )
                    peers[2] = float(
                        subprocess.run(
                            ["Rscript", "-e", program], capture_output=True, check=True
                        ).stdout
                    )
            if n <= 5000:
                peers[3] = timed(
                    lambda X=X: kmedoids.fasterpam(
                        pairwise_distances(X, squared=True), 10, random_state=0
                    ),
                    0.1,
                )[0]
            row(
                name,
                n,
                *(
                    "" if t is None else seconds(t)
                    for t in (ours[0], *peers[:3], ours[1], peers[3])
                ),
            )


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

    vector = ("euclidean", "l2", "manhattan", "cosine", "correlation", "minimax")
    return {
        **{name: lambda name=name: fit(X, affinity=name) for name in vector},
        "haversine": lambda: fit(places, affinity="haversine"),
        "sparse cosine": lambda: fit(counts, affinity="cosine"),
        **{
            name: lambda name=name: fit(names, affinity=name)
            for name in ("levenshtein", "jaro_winkler")
        },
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
    commands = [
        *(
            f"cluster in.{kind} -k 20 -o out.{kind}"
            for kind in ("csv", "csv.gz", "parquet", "jsonl", "xlsx")
        ),
        "cluster in.npy -k 20",
        "cluster in.txt",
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
        options.cases or ["python", "commands", "inputs"],
    )
    with tempfile.TemporaryDirectory() as name:
        if "python" in cases:
            by_size("from Python", python_jobs, best_time, Path(name), sizes)
        if "commands" in cases:
            by_size(
                "whole command", command_jobs, lambda job: timed(job, 1e-9)[0], Path(name), sizes
            )
        if "inputs" in cases:
            inputs(Path(name), sizes)
