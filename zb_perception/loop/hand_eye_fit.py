"""The error of the camera's mount and clock that best explains how the wood seemed to move, held against wind.

An error is seven values: the shift in metres and the turn in radians from the optical frame that TF gives to the true
one, and the seconds by which the poses are late. Frame k's pose is then off by

    move_k = adjoint_k (mount + delay velocity_k) + sway_k + noise_k.

Sway is a Gaussian process in time. Its size and pace, and the size of the error, are chosen by marginal likelihood.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from zb_perception.loop import thresholds as limits

GOOD = np.repeat([limits.GOOD_MOUNT_M, np.radians(limits.GOOD_MOUNT_DEGREES), limits.GOOD_DELAY_SECONDS], [3, 3, 1])
"""The deviations of the seven values on a robot that is well set up."""
# The priors that are tried, as multiples of GOOD. The first says that nothing is wrong.
_SCALES = np.repeat(list(product(2.0 ** np.arange(6), repeat=2)), [6, 1], axis=1)
_FEW_SCALES = np.repeat(list(product((1.0, 6.0, 30.0), repeat=2)), [6, 1], axis=1)
# The paces and sizes of sway that are tried. The first is a calm.
_WINDS = [(limits.SWAY_SECONDS[0], 0.0), *product(limits.SWAY_SECONDS, limits.SWAY_M)]


class Information(NamedTuple):
    """What has been seen of the error, as normal equations in multiples of `GOOD`."""

    matrix: np.ndarray = np.zeros((7, 7))
    vector: np.ndarray = np.zeros(7)

    def plus(self, other: "Information") -> "Information":
        """Return what the two say together."""
        return Information(self.matrix + other.matrix, self.vector + other.vector)

    def log_likelihoods(self, scales: np.ndarray = _SCALES) -> np.ndarray:
        """Return the log marginal likelihood [..., M] under each of the priors `scales` [M, 7]."""
        matrix = np.eye(7) + self.matrix[..., None, :, :] * scales[:, None] * scales[..., None]
        vector = self.vector[..., None, :] * scales
        explained = (vector * np.linalg.solve(matrix, vector[..., None])[..., 0]).sum(-1)
        return np.asarray(explained - np.linalg.slogdet(matrix)[1]) / 2

    def contradicts(self, other: "Information") -> bool:
        """Return whether two errors explain the two far better than one does, as after a knock to the camera."""
        one, two, both = (part.log_likelihoods().max() for part in (self, other, self.plus(other)))
        return bool(one + two - both > limits.NOTICE_LOG_ODDS)

    def posterior(self, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the error [7] and its covariance [7, 7], in metres, radians and seconds, under one prior."""
        covariance = np.linalg.inv(self.matrix + np.diag(scales**-2.0))
        return GOOD * (covariance @ self.vector), covariance * np.outer(GOOD, GOOD)

    def noticed_scales(self) -> np.ndarray | None:
        """Return the likeliest prior, or None unless it is far likelier than that nothing is wrong."""
        likelihoods = self.log_likelihoods()
        if likelihoods.max() - likelihoods[0] < limits.NOTICE_LOG_ODDS:
            return None
        # Large errors are the rarer, so a delay casts no doubt on a mount of which nothing has been seen.
        return np.asarray(_SCALES[(likelihoods - np.log(_SCALES[:, -2:]).sum(1)).argmax()])


class Fit(NamedTuple):
    """What some frames say of the error in each kind of wind. The default is that of no frames."""

    given_wind: Information = Information(np.zeros((len(_WINDS), 7, 7)), np.zeros((len(_WINDS), 7)))
    log_likelihoods: np.ndarray = np.zeros(len(_WINDS))
    """Of each wind, with no error."""

    def plus(self, other: "Fit") -> "Fit":
        """Return what the two say together, if they had the same wind."""
        return Fit(self.given_wind.plus(other.given_wind), self.log_likelihoods + other.log_likelihoods)

    def information(self) -> Information:
        """Return what is known in the likeliest wind. Motion is put down to wind unless an error is far likelier."""
        scores = self.given_wind.log_likelihoods(_FEW_SCALES) + self.log_likelihoods[:, None]
        scores[:, 1:] -= limits.NOTICE_LOG_ODDS
        # A calm is as likely as all the winds together.
        scores[0] += np.log(len(_WINDS) - 1)
        best = scores.max(1).argmax()
        return Information(self.given_wind.matrix[best], self.given_wind.vector[best])


def fit(matrix: np.ndarray, vector: np.ndarray, effects: np.ndarray, seconds: np.ndarray) -> Fit:
    """Fit K frames, whose times are `seconds` [K].

    `matrix` [6K, 6K] and `vector` [6K] are the normal equations of their moves, and `effects` [6K, 7] is how an error
    moves them.
    """
    effects, identity, gaps = effects * GOOD, np.eye(len(vector)), seconds[:, None] - seconds
    sides, axes = np.column_stack([matrix @ effects, vector]), np.diag(np.repeat([1, limits.SWAY_TURN_RATIO**2], 3))
    correlations = {pace: np.kron(np.exp(-((gaps / pace) ** 2) / 2), axes) for pace in limits.SWAY_SECONDS}
    coupled = {pace: matrix @ correlation for pace, correlation in correlations.items()}
    noise, matrices, vectors, likelihoods = limits.POSE_NOISE_M**2, [], [], []
    for pace, sway_m in _WINDS:
        system = identity + noise * matrix + sway_m**2 * coupled[pace]
        solved = np.linalg.solve(system, sides)
        matrices.append(effects.T @ solved[:, :7])
        vectors.append(effects.T @ solved[:, 7])
        explained = (noise * vector + sway_m**2 * (correlations[pace] @ vector)) @ solved[:, 7]
        likelihoods.append((explained - np.linalg.slogdet(system)[1]) / 2)
    return Fit(Information(np.array(matrices), np.array(vectors)), np.array(likelihoods))
