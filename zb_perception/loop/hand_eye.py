"""The hand-eye and timing check: static wood that is seen from several poses must stay put."""

from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np

from zb_perception.geometry.vectors import length, transformed
from zb_perception.loop import thresholds as limits
from zb_perception.loop.hand_eye_fit import GOOD, Fit, Information, fit
from zb_perception.loop.hand_eye_wood import Landmarks, Stretches, measure_wood
from zb_perception.targets.measure.scene import Scene
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.target import Target
from zb_perception.targets.thresholds import SIGMAS

AHEAD = np.array([0, 0, limits.WORK_RANGE_M])
# A prior so wide that it says nothing: about 50 mm, 5 degrees and 150 ms.
_ANY_SIZE = np.full(7, 72.0)


class HandEyeError(NamedTuple):
    """The likely error of the poses that the camera is given."""

    values: np.ndarray
    """[7]: the true optical frame in the one that TF gives, as a shift in metres and a rotation vector in radians,
    and the seconds by which the poses are late."""
    covariance: np.ndarray
    """[7, 7]"""

    def at(self, position: np.ndarray, velocity: np.ndarray) -> np.ndarray:
        """Return the mean square [3, 3] of how far it misplaces a point of the optical frame.

        `velocity` [6] is the camera's, linear and then angular, in that frame.
        """
        effect = _moves(position) @ np.column_stack([np.eye(6), velocity])
        return np.asarray(effect @ (np.outer(self.values, self.values) + self.covariance) @ effect.T)

    def size_m(self, position: np.ndarray, velocity: np.ndarray) -> float:
        """Return the root of that mean square, in its worst direction."""
        return float(np.linalg.eigvalsh(self.at(position, velocity))[-1] ** 0.5)

    def __str__(self) -> str:
        mount = (
            f"wood {limits.WORK_RANGE_M} m ahead is misplaced by about {1000 * self.size_m(AHEAD, np.zeros(6)):.0f} mm"
        )
        delay = self.values[6]
        timing = f" at rest, and poses are {1000 * abs(delay):.0f} ms {'late' if delay > 0 else 'early'}"
        return mount + timing * bool(abs(delay) > SIGMAS * self.covariance[6, 6] ** 0.5)


def allowed_m(settings: TargetSettings) -> float:
    """Return by how much a noticed error may misplace a target: `max_error`, or what `pose_error` allows for."""
    return max(settings.max_error, SIGMAS * settings.pose_error)


class _Posed(NamedTuple):
    stamp_ns: int
    world_from_camera: np.ndarray


def _moves(point: np.ndarray) -> np.ndarray:
    """Return the matrix [3, 6] by which a small shift and turn of the optical frame move a point fixed in it."""
    x, y, z = point.tolist()
    return np.array([[1, 0, 0, 0, z, -y], [0, 1, 0, -z, 0, x], [0, 0, 1, y, -x, 0]])


def _motion(first: _Posed, second: _Posed) -> np.ndarray:
    """Return the shift and the turn [6] from one pose to another, in the optical frame midway between them."""
    before, after = first.world_from_camera, second.world_from_camera
    shift = (after[:3, 3] - before[:3, 3]) @ (before[:3, :3] + after[:3, :3]) / 2
    return np.concatenate([shift, cv2.Rodrigues(before[:3, :3].T @ after[:3, :3])[0].ravel()])


def _velocity(first: _Posed | None, second: _Posed) -> np.ndarray | None:
    if first is None or not 0 < (seconds := (second.stamp_ns - first.stamp_ns) / 1e9) <= limits.VELOCITY_SECONDS:
        return None
    return _motion(first, second) / seconds


class _Keyframe(NamedTuple):
    posed: _Posed
    velocity: np.ndarray


class HandEyeCheck:
    """Estimates the error of a moving camera's mount and clock from the wood that it sees. It corrects nothing.

    It fits `KEYFRAMES` frames at a time, and keeps only the sum of the earlier fits, so its memory is fixed. What it
    has noticed stands until later motion contradicts it.
    """

    def __init__(self) -> None:
        self.noticed: HandEyeError | None = None
        """The error, if the wood has shown that there is one."""
        self._latest: _Posed | None = None
        self._velocity: np.ndarray | None = None
        self._keyframes: list[_Keyframe] = []
        self._landmarks = Landmarks(np.zeros(3))
        self._fits: list[Fit] = []
        """Those that share the present wind. The last is of the present keyframes."""
        self._earlier = self._all = Information()

    def estimate(self) -> HandEyeError:
        """Return the likely error, noticed or not, whatever its size. What no motion has shown is vague."""
        error = HandEyeError(*self._all.posterior(_ANY_SIZE))
        # The bias of depth is the same in every frame, so no number of frames tells an error from it.
        return error._replace(covariance=error.covariance + np.diag(GOOD**2))

    def wants(self, stamp_ns: int, world_from_camera: np.ndarray) -> bool:
        """Return whether the wood of this frame is worth measuring."""
        if not self._keyframes:
            return True
        last, now = self._keyframes[-1], _Posed(stamp_ns, world_from_camera)
        if abs(stamp_ns - last.posed.stamp_ns) < limits.KEYFRAME_SECONDS * 1e9:
            return False
        motion = _motion(last.posed, now)
        return bool(np.hypot(length(motion[:3]), limits.WORK_RANGE_M * length(motion[3:])) > limits.KEYFRAME_M)

    def update(self, stamp_ns: int, world_from_camera: np.ndarray, scene: Scene, max_range: float) -> None:
        """Take the next frame, and measure its wood within `max_range` if the check `wants` it."""
        self.add(
            stamp_ns,
            world_from_camera,
            measure_wood(scene, max_range) if self.wants(stamp_ns, world_from_camera) else None,
        )

    def add(self, stamp_ns: int, world_from_camera: np.ndarray, wood: Stretches | None) -> None:
        """Take the next frame's pose, and its wood if that was measured. A frame is fitted when the next comes."""
        now = _Posed(stamp_ns, world_from_camera)
        previous, self._latest, before, self._velocity = self._latest, now, self._velocity, _velocity(self._latest, now)
        if self._keyframes and self._keyframes[-1].posed is previous:
            # The velocity is taken about the frame. From one side only, a pose's own noise would pass for a delay.
            sides = [velocity for velocity in (before, self._velocity) if velocity is not None]
            self._keyframes[-1] = _Keyframe(previous, np.mean(sides or [np.zeros(6)], 0))
            self._fit()
        if wood is not None:
            if len(self._keyframes) in (0, limits.KEYFRAMES):
                self._begin_fit(transformed(world_from_camera, AHEAD))
            self._landmarks.add(wood, world_from_camera)
            self._keyframes.append(_Keyframe(now, np.zeros(6)))

    def _begin_fit(self, centre: np.ndarray) -> None:
        if len(self._fits) == limits.SAME_WIND_FITS:
            self._earlier, self._fits = self._all, []
        self._keyframes, self._landmarks = [], Landmarks(centre)
        self._fits.append(Fit())

    def _effect(self, keyframe: _Keyframe) -> np.ndarray:
        """Return the matrix [6, 7] by which an error moves a frame, as `Landmarks` counts moves."""
        turn, position = keyframe.posed.world_from_camera[:3, :3], keyframe.posed.world_from_camera[:3, 3]
        shifts = turn @ _moves((self._landmarks.centre - position) @ turn)
        turns = np.hstack([np.zeros((3, 3)), limits.WORK_RANGE_M * turn])
        return np.vstack([shifts, turns]) @ np.column_stack([np.eye(6), keyframe.velocity])

    def _fit(self) -> None:
        if (equations := self._landmarks.normal_equations()) is None:
            return
        stamps_ns = [keyframe.posed.stamp_ns - self._keyframes[0].posed.stamp_ns for keyframe in self._keyframes]
        self._fits[-1] = fit(*equations, np.vstack(list(map(self._effect, self._keyframes))), np.array(stamps_ns) / 1e9)
        recent = reduce(Fit.plus, self._fits).information()
        self._all = recent if recent.contradicts(self._earlier) else recent.plus(self._earlier)
        scales = self._all.noticed_scales()
        self.noticed = None if scales is None else HandEyeError(*self._all.posterior(scales))

    def judged(self, target: Target, settings: TargetSettings) -> Target:
        """Return a target of the latest frame, in the world frame, with a noticed error added to its covariance.

        It is refused as `miscalibrated` if that error exceeds its own by more than is allowed.
        """
        if self.noticed is None or self._latest is None or not target.located:
            return target
        turn, position = self._latest.world_from_camera[:3, :3], self._latest.world_from_camera[:3, 3]
        velocity = np.zeros(6) if self._velocity is None else self._velocity
        spread = turn @ self.noticed.at((target.position - position) @ turn, velocity) @ turn.T
        too_far = np.linalg.eigvalsh(spread - target.covariance)[-1] > allowed_m(settings) ** 2
        return target.replace(covariance=target.covariance + spread).refused("miscalibrated" if too_far else None)
