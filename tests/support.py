"""Which algorithm takes which environment. Run this file to rewrite docs/support.md."""

import re
from pathlib import Path

from helpers import ALL_IDS
from tiny_runs import ALGORITHMS

import evergym
from evergym.registry.presets import preset_tables
from evergym.runs.configure import configure
from evergym.runs.trainer import Trainer

PAGE = Path(__file__).parents[1] / "docs" / "support.md"
INTRODUCTION = """# Algorithms and environments

What `evergym train ALGORITHM ENV` does with no flags. **preset**: it trains with that
environment's settings. **yes**: it trains with the algorithm's own defaults. A number is the reason
why it is refused. Neither word promises that it learns; each algorithm's page has the results that
we measured.

`python tests/support.py` writes this page, and the tests run every pair in it.
"""
MANUAL = {
    "algorithms.md": "es poet enhanced-poet direct-curriculum",
    "evolution.md": "cma-es self-adaptive-es",
    "model-based.md": "dynamic-programming estimation-exploration",
    "curiosity.md": "ppo recurrent-ppo rnd byol-explore byol-hindsight",
    "adaptation.md": "meta-ppo rl2",
    "accel.md": "accel domain-randomisation",
    "robosumo.md#self-play": "self-play",
}
LINKS = {name: f"[`{name}`]({page})" for page, names in MANUAL.items() for name in names.split()}


def refusal(algorithm, env_id):
    try:
        Trainer(configure(algorithm, env_id, None, {}), 1)
    except evergym.EvergymError as error:
        return str(error)
    return None


def general(reason, algorithm, env_id):
    """Without what differs from one pair to another."""
    reason = re.sub(
        r"[,;] (and )?this environment has (a )?Box.*",
        "",
        reason.replace(env_id, "this environment"),
    )
    reason = re.sub(
        r"of [\d,]+ numbers for (.*) take [\d,]+ angles", r"for \1 take too many angles", reason
    )
    return re.sub(f"^({algorithm}|POET)", "it", reason)


def page():
    names = [env_id.removeprefix("evergym/").removesuffix("-v0") for env_id in ALL_IDS]
    lines, reasons = [f"| | {' | '.join(names)} |", "|---" * (len(names) + 1) + "|"], {}
    for algorithm in ALGORITHMS:
        cells = []
        for env_id in ALL_IDS:
            if reason := refusal(algorithm, env_id):
                cells.append(
                    reasons.setdefault(general(reason, algorithm, env_id), len(reasons) + 1)
                )
            else:
                cells.append("preset" if algorithm in preset_tables(env_id) else "yes")
        lines.append(f"| {LINKS[algorithm]} | {' | '.join(map(str, cells))} |")
    notes = [f"{number}. {reason[0].upper()}{reason[1:]}." for reason, number in reasons.items()]
    return "\n".join([INTRODUCTION, *lines, "", *notes, ""])


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
