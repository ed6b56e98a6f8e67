"""Running Spark actions from several threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from pyspark import inheritable_thread_target
from pyspark.sql import SparkSession

Result = TypeVar("Result")


def call_at_once(spark: SparkSession, functions: Sequence[Callable[[], Result]]) -> list[Result]:
    """Call each function in a thread of its own. Return the results, or raise the first's error.

    The threads have this session's settings, and the caller's job group and tags.
    """
    # Where py4j does not pin threads, PySpark returns its argument and not a decorator.
    decorators: list[Any] = [inheritable_thread_target(spark) for _ in functions]
    if len(functions) < 2 or not callable(decorators[0]):
        return [function() for function in functions]
    with ThreadPoolExecutor(len(functions)) as threads:
        futures = [
            threads.submit(inherit(partial(_in_session, spark, function)))
            for inherit, function in zip(decorators, functions, strict=True)
        ]
        return [future.result() for future in futures]


def _in_session(spark: Any, function: Callable[[], Result]) -> Result:
    # A new JVM thread has no active session, and would plan with Spark's default settings.
    if hasattr(spark, "_jsparkSession"):
        spark._jvm.SparkSession.setActiveSession(spark._jsparkSession)
    return function()
