"""Clustering data that lies in a Dask collection, on whichever scheduler the user has set up."""
