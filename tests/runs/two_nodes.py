"""A Ray cluster of two one-core nodes on 127.0.0.1, in a process of its own.

It prints its address, kills its second node on reading a line, and stops when its input ends.
It takes its token, and any TLS settings, from the environment.
"""

import os
import sys

from ray.cluster_utils import Cluster

from evergym.runs.ray_internals import private_nodes

NODE = {"num_cpus": 1, "include_dashboard": False, "object_store_memory": 100_000_000}
QUICK = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}

if __name__ == "__main__":
    if not os.environ.get("RAY_AUTH_TOKEN"):
        sys.exit("set RAY_AUTH_TOKEN, or Ray would write a token into your home folder")
    with private_nodes():
        nodes = Cluster(initialize_head=True, head_node_args=NODE | {"_system_config": QUICK})
        second = nodes.add_node(**NODE)
        print(nodes.address, flush=True)
        for _ in sys.stdin:
            nodes.remove_node(second, allow_graceful=False)
            print("killed", flush=True)
        nodes.shutdown()
