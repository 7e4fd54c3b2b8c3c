"""Sections of the report: one from the family, and one from the algorithm."""

from matplotlib.figure import Figure
from matplotlib.patches import Circle

import evergym

NUM_PATHS = 8


def puck_sections(run: evergym.Run) -> list[evergym.Section]:
    """Plot the puck's path in a few episodes, whichever algorithm trained the policy."""
    env = run.environment()
    policy = run.policy()
    jobs = [evergym.Job(policy, env.task, seed) for seed in range(NUM_PATHS)]
    rollout = evergym.Rollout(env)

    figure = Figure(figsize=(4, 4), layout="constrained")
    axes = figure.subplots()
    axes.add_patch(Circle((0, 0), env.task.goal, color="tab:green", alpha=0.25))
    for episode in rollout.record(jobs):
        x, y = episode.observations[:, :2].T
        axes.plot(x, y, marker="o", markevery=[0])
    axes.set(aspect="equal", xlabel="x", ylabel="y")

    successes = rollout.run(jobs).successes.sum()
    text = f"The puck came home in {successes} of {NUM_PATHS} episodes. Dots mark the starts."
    return [evergym.Section("Paths of the puck", text, figures=[figure])]


def cem_sections(run: evergym.Run) -> list[evergym.Section]:
    """Compare the first iteration with the last, whichever environment the run was on."""
    table = [
        {"iteration": row["iteration"], "mean return": row["mean_return"], "spread": row["spread"]}
        for row in (run.metrics[0], run.metrics[-1])
    ]
    note = "The spread is the mean standard deviation of the weights. It falls as they converge."
    return [evergym.Section("The search", table=table, note=note)]
