"""`Workspace`, for programs that call a job as a function."""

from npr_spark.workspace import Workspace

__all__ = ["Workspace"]
