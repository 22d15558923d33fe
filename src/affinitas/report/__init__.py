"""One HTML file for exploring a clustering, which works offline."""

from affinitas.report.writing import write_report

__all__ = ["write_report"]
