"""Run a job on a cluster of this machine that gets its first CPU only once planewise waits."""

import json
import logging
import os
from dataclasses import dataclass
from pathlib import Path

os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}

from ray.cluster_utils import Cluster

from planewise.batch.jobs import Outcome
from planewise.batch.ray import run_on_ray

NODE = {"node_ip_address": "127.0.0.1", "object_store_memory": 2**27, "include_dashboard": False}


@dataclass(frozen=True)
class DeadlyJob:
    output: Path
    device: str = "cpu"

    def name_of(self, item):
        return f"frame {item}"

    def run(self, items, workers):
        for item in items:
            if item == 2:
                with (self.output / "deaths").open("a") as deaths:
                    deaths.write("x")
                os._exit(1)
            yield Outcome(item, (self.name_of(item),))


class Autoscaler(logging.Handler):
    def emit(self, record):
        if "waiting for the cluster" in record.getMessage():
            cluster.add_node(num_cpus=1, **NODE)


cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, **NODE})
try:
    logging.getLogger("planewise").addHandler(Autoscaler())
    outcomes = dict(run_on_ray(DeadlyJob(Path.cwd()), range(5), cluster.address, None))
    print(json.dumps({int(item): result for item, result in outcomes.items()}, default=str))
finally:
    cluster.shutdown()
