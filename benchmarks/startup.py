"""Seconds from starting Python to the first step: with an empty cache, and on later starts."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from common import print_header, print_machine, print_row

START = "import os, gymnasium as gym, evergym; ID = 'evergym/BipedalWalker-v0'; "
STEP = "env.reset(); env.step(env.action_space.sample())"
PROGRAMS = {
    "`gymnasium.make`": f"env = gym.make(ID); {STEP}",
    "`make_vec`": f"env = gym.make_vec(ID, 256); {STEP}",
    "`train`": "evergym.train('poet', ID, population=2, max_episode_steps=1, callbacks=[leave])",
}


def seconds(program, folder):
    command = [sys.executable, "-c", f"{START}leave = lambda _: os._exit(0); {program}; leave(0)"]
    start = time.perf_counter()
    subprocess.run(
        command,
        cwd=folder,
        env={**os.environ, "NUMBA_CACHE_DIR": folder},
        check=True,
        capture_output=True,
    )
    return time.perf_counter() - start


if __name__ == "__main__":
    print_machine()
    print_header("through", "first use", "later starts, median of 5")
    for name, program in PROGRAMS.items():
        with tempfile.TemporaryDirectory() as folder:
            first, *later = (seconds(program, folder) for _ in range(6))
        print_row(name, f"{first:.1f} s", f"{statistics.median(later):.2f} s")
