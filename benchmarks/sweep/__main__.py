"""Every interface, beside its fastest peer or its limit. Needs `pip install envpool craftax`."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
from common import run_parts  # isort: skip
from chores import chores, startup
from faces import batches, lone
from learners import learners

if __name__ == "__main__":
    run_parts(__doc__, batches, lone, learners, chores, startup)
