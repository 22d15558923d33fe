"""`--scheduler`: the commands on a Dask cluster, for a folder of Parquet files."""

from .commands import cluster, predict

__all__ = ["cluster", "predict"]
