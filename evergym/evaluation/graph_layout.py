"""Places the nodes of a graph in the plane, by minimising Kamada and Kawai's stress."""

import numpy as np
from scipy.optimize import minimize
from scipy.sparse.csgraph import shortest_path

_MAX_TRIES = 12
_NODES_IN_ALL_TRIES = 600  # so a large graph gets fewer tries
_MAX_ITERATIONS = 300

# A dense graph would pile up, so nodes that are closer than about one edge also repel.
_REPULSION_RANGE = 0.9
_REPULSION_STIFFNESS = 20


def lay_out(edge_lengths: np.ndarray) -> np.ndarray:
    """Return positions whose distances are near those along the graph, with node 0 on the left.

    Args:
        edge_lengths: The wanted length of the edge from each node to each other, or 0 for no edge.

    Returns:
        Each node's position, as the complex number x + iy.
    """
    num_nodes = len(edge_lengths)
    graph_distances = shortest_path(edge_lengths, directed=False)
    stiffness = np.divide(
        1, graph_distances**2, out=np.zeros_like(graph_distances), where=graph_distances > 0
    )

    def stress_and_gradient(coordinates: np.ndarray) -> tuple[float, np.ndarray]:
        offsets = coordinates.reshape(-1, 1, 2) - coordinates.reshape(-1, 2)
        # The identity keeps a node from repelling itself, and nothing is divided by zero.
        distances = np.linalg.norm(offsets, axis=2) + np.eye(num_nodes) + 1e-9
        stretch = distances - graph_distances
        tension = stiffness * stretch
        repulsion = _REPULSION_STIFFNESS * np.minimum(distances - _REPULSION_RANGE, 0)
        stress = (tension * stretch + repulsion**2 / _REPULSION_STIFFNESS).sum() / 4
        gradient = (((tension + repulsion) / distances)[..., None] * offsets).sum(axis=1)
        return stress, gradient.ravel()

    rng = np.random.default_rng(0)
    options = {"maxiter": _MAX_ITERATIONS}
    fits = []
    for _ in range(max(1, min(_MAX_TRIES, _NODES_IN_ALL_TRIES // num_nodes))):
        x, y = graph_distances[0], rng.normal(0, 2, num_nodes)
        guess = np.column_stack([x, y]).ravel()
        fits.append(
            minimize(stress_and_gradient, guess, jac=True, method="L-BFGS-B", options=options)
        )
    best_fit = min(fits, key=lambda fit: fit.fun)

    positions = best_fit.x.reshape(-1, 2) @ [1, 1j]
    angle_to_middle = np.angle(positions.mean() - positions[0])
    return np.asarray(positions * np.exp(-1j * angle_to_middle))
