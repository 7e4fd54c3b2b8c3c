"""Trains a run in one process after another, and stops each with a signal.

    python signal_runs.py RUN OUT SIGNAL...

It repeats the config of RUN in OUT, and prints a line of JSON for each process. The processes are
forks of this one, so that the imports and the loading of kernels are paid for once.
"""

import json
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from multiprocessing.connection import wait
from pathlib import Path

import evergym
import evergym.runs.loop

QUIET = {"progress": False, "report": False}


def repeat(run, out, **arguments):
    config = run.config
    evergym.train(config.algorithm, config.env, out, config=run.folder.config, **arguments, **QUIET)


def train_until_signalled(run, out, iterations, connection, errors):
    """Say when `iterations` are done, and do at most one more before the signal has been sent."""
    os.dup2(errors.fileno(), sys.stderr.fileno())
    rows = []

    def pace(row):
        rows.append(row)
        if len(rows) == iterations:
            connection.send("ready")
        elif len(rows) == iterations + 1:
            connection.recv()

    if out.exists():
        evergym.resume(out, callbacks=[pace], **QUIET)
    else:
        repeat(run, out, callbacks=[pace])


def stop_one_process(run, out, signal_number, iterations, delay):
    context = multiprocessing.get_context("fork")
    connection, childs_connection = context.Pipe()
    with tempfile.TemporaryFile("w+") as errors:
        arguments = (run, out, iterations, childs_connection, errors)
        child = context.Process(target=train_until_signalled, args=arguments)
        child.start()
        trained = connection in wait([connection, child.sentinel])
        if trained:
            time.sleep(delay)
            os.kill(child.pid, signal_number)
            connection.send("sent")
        child.join()
        errors.seek(0)
        return {"trained": trained, "exit_code": child.exitcode, "errors": errors.read()}


def main(run_folder, out, *signal_names):
    run = evergym.Run(run_folder)
    with tempfile.TemporaryDirectory() as warm_up:
        repeat(run, warm_up, steps=1, threads=1)  # torch's threads would not survive a fork
    evergym.runs.loop.CHECKPOINT_SECONDS = 0  # so that kills land inside writes too
    for index, name in enumerate(signal_names):
        ending = stop_one_process(run, Path(out), signal.Signals[name], index + 1, 0.0015 * index)
        print(json.dumps(ending), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
