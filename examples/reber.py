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
STOP = len(SYMBOLS)  # the token that follows a string's last symbol
NUM_TOKENS = STOP + 1
PADDING = -1
MIN_EXPECTED_PROBABILITY = 0.25  # where the grammar allows two symbols, each has 0.5

# The Reber grammar: in each state, the symbols that may come next, and the state after each.
REBER = {
    0: {"B": 1},
    1: {"T": 2, "P": 3},
    2: {"S": 2, "X": 4},
    3: {"T": 3, "V": 5},
    4: {"X": 3, "S": 6},
    5: {"P": 4, "V": 6},
    6: {"E": None},
}


def embedded_string(rng):
    """Draw a string of the embedded grammar: B, T or P, a Reber string, the same T or P, and E."""
    branch = rng.choice("TP")
    reber_string = ""
    state = 0
    while state is not None:
        symbol = rng.choice(list(REBER[state]))
        reber_string += symbol
        state = REBER[state][symbol]
    return f"B{branch}{reber_string}{branch}E"


def to_tokens(strings):
    """Return a row of tokens for each string, ending in STOP and padded to the longest."""
    rows = [torch.tensor([*map(SYMBOLS.index, string), STOP]) for string in strings]
    return nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=PADDING)


class Predictor(nn.Module):
    """A GRU that predicts the next token."""

    def __init__(self, hidden_size=24):
        super().__init__()
        self.gru = nn.GRU(NUM_TOKENS, hidden_size, batch_first=True)
        self.head = nn.Linear(hidden_size, NUM_TOKENS)

    def forward(self, tokens):
        """Return the hidden vector after each token, and the logits of the next."""
        inputs = nn.functional.one_hot(tokens.clamp(min=0), NUM_TOKENS).float()
        hidden, _ = self.gru(inputs)
        return hidden, self.head(hidden)


def train(rng, steps=1500, batch_size=64):
    """Train a predictor on random strings. It is told nothing else of the grammar."""
    network = Predictor()
    optimiser = torch.optim.Adam(network.parameters(), lr=0.02)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        tokens = to_tokens([embedded_string(rng) for _ in range(batch_size)])
        _, logits = network(tokens[:, :-1])
        loss = nn.functional.cross_entropy(logits.mT, tokens[:, 1:], ignore_index=PADDING)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 0.1)
        optimiser.step()
        schedule.step()
    return network


def expected_symbols(probabilities):
    """Return the symbols that a prediction finds likely, or "end" if it expects no more."""
    likely = [
        symbol
        for token, symbol in enumerate(SYMBOLS)
        if probabilities[token] > MIN_EXPECTED_PROBABILITY
    ]
    return "".join(likely) or "end"


@torch.no_grad()
def extract_graph(network, rng, num_strings=3000, clusters=150):
    """Cluster the network's hidden vectors into states, labelled with the symbols it expects."""
    strings = [embedded_string(rng) for _ in range(num_strings)]
    hidden, logits = network(to_tokens(strings))
    probabilities = logits.softmax(-1).tolist()
    hidden_vectors = []
    outputs = []
    for index, string in enumerate(strings):
        length = len(string)
        hidden_vectors.append(hidden[index, :length].numpy())
        outputs.append([expected_symbols(step) for step in probabilities[index][:length]])
    return evergym.StateGraph.from_sequences(hidden_vectors, strings, outputs, clusters)


def learn_graph(seed):
    """Train a network, and return its state graph before minimising."""
    rng = random.Random(seed)
    torch.manual_seed(seed)
    return extract_graph(train(rng), rng)


def main():
    """Read the flags, train, and draw the minimised graph."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seed", type=int, default=0, help="the seed of the strings and weights")
    parser.add_argument("--out", default="reber.png", help="the picture to write")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    clustered = learn_graph(arguments.seed)
    graph = clustered.minimised()
    graph.save(arguments.out, "Arrows show the symbol read, and states the symbols expected next")
    print(f"{clustered.num_states} states minimise to {graph.num_states}; see {arguments.out}")


if __name__ == "__main__":
    main()
