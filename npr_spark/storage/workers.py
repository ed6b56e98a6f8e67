"""Running a group of trainers on Spark's executors."""

import logging
import sys
from collections.abc import Callable

import torch
from pyspark.sql import SparkSession
from torch import distributed

from npr_spark.core.devices import chosen_device
from npr_spark.errors import NprSparkError, SetupError
from npr_spark.training.process_group import ProcessGroup

Work = Callable[[ProcessGroup, torch.device], None]
GPUS_A_TASK = "spark.task.resource.gpu.amount"


def run_on_workers(spark: SparkSession, work: Work, workers: int, device: str) -> None:
    """Each worker is a task of its own, with the GPU that Spark assigns to it."""
    from pyspark.ml.torch.distributor import TorchDistributor

    assigned = bool(spark.conf.get(GPUS_A_TASK, None))
    if device.startswith("cuda") and not assigned:
        raise SetupError(f"with train.workers, Spark assigns the GPUs: set {GPUS_A_TASK} to 1")
    on_gpus = assigned and device != "cpu"
    distributor = TorchDistributor(workers, local_mode=False, use_gpu=on_gpus)
    if fault := distributor.run(_member, work, "cuda" if on_gpus else "cpu"):
        raise fault


def _member(work: Work, device: str) -> NprSparkError | None:
    """Do one worker's share. Return its fault, which TorchDistributor would bury in the output."""
    logging.basicConfig(stream=sys.stdout, format="  %(message)s")
    logging.getLogger("npr_spark").setLevel(logging.INFO)
    distributed.init_process_group("gloo" if device == "cpu" else "cpu:gloo,cuda:nccl")
    try:
        work(
            ProcessGroup(distributed.get_rank(), distributed.get_world_size()),
            chosen_device(device),
        )
        distributed.barrier()
    except NprSparkError as fault:
        logging.getLogger(__name__).error("%s", fault)  # only the first worker's is returned
        return fault
    finally:
        distributed.destroy_process_group()
    return None
