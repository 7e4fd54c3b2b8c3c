"""Train a GRU to predict the embedded Reber grammar, and draw the automaton that it has become.

    python examples/reber.py [--seed N] [--out reber.png]

Needs torch, which the `sb3` extra brings.
"""

import argparse
import random

import torch
from torch import nn

import evergym

SYMBOLS = "BTPSXVE"
REBER = {
    0: {"B": 1},
    1: {"T": 2, "P": 3},
    2: {"S": 2, "X": 4},
    3: {"T": 3, "V": 5},
    4: {"X": 3, "S": 6},
    5: {"P": 4, "V": 6},
    6: {"E": None},
}
STOP = len(SYMBOLS)  # what follows the last symbol


def embedded_string(rng):
    """B, then T or P, a Reber string, the same T or P, and E."""
    inner, state, branch = "", 0, rng.choice("TP")
    while state is not None:
        inner += rng.choice(list(REBER[state]))
        state = REBER[state][inner[-1]]
    return f"B{branch}{inner}{branch}E"


def padded(strings):
    rows = [torch.tensor([*map(SYMBOLS.index, string), STOP]) for string in strings]
    return nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-1)


class Predictor(nn.Module):
    def __init__(self, units=24):
        super().__init__()
        self.memory = nn.GRU(STOP + 1, units, batch_first=True)
        self.head = nn.Linear(units, STOP + 1)

    def forward(self, symbols):
        hidden, _ = self.memory(nn.functional.one_hot(symbols.clamp(0), STOP + 1).float())
        return hidden, self.head(hidden)


def train(rng, steps=1500):
    """It sees only strings, and learns to predict each next symbol."""
    network = Predictor()
    optimiser = torch.optim.Adam(network.parameters(), 0.02)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        batch = padded([embedded_string(rng) for _ in range(64)])
        _, logits = network(batch[:, :-1])
        optimiser.zero_grad()
        nn.functional.cross_entropy(logits.mT, batch[:, 1:], ignore_index=-1).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 0.1)
        optimiser.step()
        schedule.step()
    return network


@torch.no_grad()
def extract(network, rng, clusters=150):
    """A state's label is the symbols that the network expects next."""
    strings = [embedded_string(rng) for _ in range(3000)]
    hidden, logits = network(padded(strings))
    likely = (logits.softmax(-1) > 0.25).tolist()
    outputs = [
        [
            "".join(s for s, on in zip(SYMBOLS, row, strict=False) if on) or "end"
            for row in rows[: len(string)]
        ]
        for string, rows in zip(strings, likely, strict=True)
    ]
    vectors = [own[: len(string)].numpy() for string, own in zip(strings, hidden, strict=True)]
    return evergym.StateGraph.from_sequences(vectors, strings, outputs, clusters)


def learn_graph(seed):
    rng = random.Random(seed)
    torch.manual_seed(seed)
    return extract(train(rng), rng)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", default="reber.png")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    clustered = learn_graph(arguments.seed)
    graph = clustered.minimised()
    graph.save(arguments.out, "Arrows show the symbol read, and states the symbols expected next")
    print(f"{clustered.num_states} states minimise to {graph.num_states}; see {arguments.out}")
