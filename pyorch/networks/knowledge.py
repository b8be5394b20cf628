"""What is known beforehand: the arcs that are allowed, and those that are required."""

from dataclasses import dataclass

import numpy as np

from pyorch.networks.graphs import topological


@dataclass(frozen=True)
class Knowledge:
    """An edge that is required both ways must be there, and may point either way."""

    allowed: np.ndarray
    required: np.ndarray

    def take(self, nodes: np.ndarray) -> "Knowledge":
        return Knowledge(self.allowed[np.ix_(nodes, nodes)], self.required[np.ix_(nodes, nodes)])

    def least_dag(self) -> np.ndarray:
        """Only what is required."""
        place = np.argsort(topological(self.required & ~self.required.T))
        return self.required & (place[:, None] < place)
