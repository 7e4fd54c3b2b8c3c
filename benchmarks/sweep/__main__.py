"""Every interface, beside its fastest peer or its limit. Needs `pip install envpool craftax`."""

import os
import sys
from pathlib import Path

if sys.platform == "linux":  # for the peers' pictures, without a display
    os.environ.setdefault("MUJOCO_GL", "egl")
sys.path.append(str(Path(__file__).parents[1]))
from common import run_parts  # isort: skip
from chores import chores, startup
from interfaces import batches, lone
from learners import learners

if __name__ == "__main__":
    run_parts(__doc__, batches, lone, learners, chores, startup)
