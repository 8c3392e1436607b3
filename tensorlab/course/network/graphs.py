"""Small networks, as lists of layers, for the exercises of lessons 14 and 15."""

import string

import numpy as np

# The names of the tensors that a layer reads, and of the one that it writes.
NamedLayer = tuple[list[str], str]

MAX_LAYER_COUNT = 8  # The most that a reply prints in full.


def build_networks() -> list[list[NamedLayer]]:
    """Return a chain, a residual connection, and then seeded networks with branches."""
    networks: list[list[NamedLayer]] = [
        [(["image"], "a"), (["a"], "b")],
        [(["image"], "a"), (["a"], "b"), (["b"], "c"), (["a", "c"], "d")],
    ]
    generator = np.random.default_rng(14)
    for layer_count in np.repeat(range(3, MAX_LAYER_COUNT + 1), 2):
        # The names are shuffled, so that their order says nothing about that of the layers.
        names = ["image", *generator.permutation(list(string.ascii_lowercase)).tolist()]
        layers = []
        for count in range(1, layer_count + 1):
            inputs = generator.permutation(names[:count])[: generator.integers(1, 3)].tolist()
            layers.append((inputs, names[count]))
        networks.append(layers)
    return networks
