"""Ray tracing with Mitsuba 3, on the CPU: one ray to the surface, and one from there to the sun."""

import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import drjit as dr
import mitsuba as mi
import numpy as np

from zb_perception.camera import Camera
from zb_perception.errors import ZbError
from zb_training.synth import parts as columns
from zb_training.synth import textures
from zb_training.synth.light import Light
from zb_training.synth.painting import SIDE
from zb_training.synth.parts import Parts

try:
    mi.set_variant("llvm_ad_rgb")
except ImportError as error:
    raise ZbError("the renderer needs LLVM's library: on Debian or Ubuntu, run apt install llvm") from error

_TILE, _WAVE_SCALE, _HAZE_DEPTH_M = 4, 0.13, 20


class Rendering(NamedTuple):
    """The ray tracer's images of one view."""

    radiance: np.ndarray
    """[H, W, 3] linear RGB."""
    depth_m: np.ndarray
    """[H, W] along the optical axis, at each pixel's centre; inf for the sky."""
    owners: np.ndarray
    """[H, W] whose part each pixel's centre shows."""


def _opaque(values: Any) -> Any:
    """A value that is not compiled into the kernel, so that one kernel serves every frame."""
    floats = [dr.opaque(mi.Float, value) for value in np.ravel(values).tolist()]
    return mi.Vector3f(floats) if len(floats) == 3 else floats[0]


# Dr.Jit's clip, maximum and atan2 compile to an instruction that aborts LLVM 15, which Debian 12 has.
def _clip(value: Any, low: Any, high: Any) -> Any:
    return dr.select(value < low, low, dr.select(value > high, high, value))


def _quarter_turns(y: Any, x: Any) -> Any:
    """Nearly atan2, from -2 to 2."""
    share = y / (abs(x) + abs(y) + 1e-9)
    return dr.select(x >= 0, share, dr.select(y >= 0, 2, -2) - share)


def _cones(rows: np.ndarray) -> Any:
    with tempfile.TemporaryDirectory() as folder:  # Curves can only start from a file.
        Path(folder, "curve").write_text("0 0 0 1\n0 0 1 1\n")
        shape = mi.load_dict({"type": "linearcurve", "filename": f"{folder}/curve"})
    values, radii = mi.traverse(shape), rows[:, columns.C]
    values["control_point_count"] = 2 * len(rows)
    values["control_points"] = np.hstack([rows[:, columns.A], radii[:, :1], rows[:, columns.B], radii[:, 1:2]]).ravel()
    values["segment_indices"] = 2 * np.arange(len(rows), dtype=np.uint32)
    values.update()
    return shape


def _mesh(rows: np.ndarray) -> Any:
    shape = mi.Mesh("triangles", 3 * len(rows), len(rows))
    values = mi.traverse(shape)
    values["vertex_positions"], values["faces"] = rows[:, :9].ravel(), np.arange(3 * len(rows), dtype=np.uint32)
    values.update()
    return shape


class Stage:
    """A scene that is ready to be ray traced."""

    def __init__(self, parts: Parts, layers: np.ndarray) -> None:
        hidden = Parts()  # Mitsuba takes no empty shape.
        hidden.add_balls(np.array([[0, 0, -9.0]]), np.array([0.1]), np.zeros(3), columns.Surface(0, 0), columns.SCENERY)
        cones, triangles = np.concatenate((parts + hidden).cones), np.concatenate(parts.triangles)
        self._cones, self._first_triangle = _cones(cones), dr.opaque(mi.UInt32, len(cones))
        self._scene = mi.load_dict({"type": "scene", "cones": self._cones, "triangles": _mesh(triangles)})
        self._table, self._texels = mi.Float(np.concatenate([cones, triangles]).ravel()), mi.Float(layers.ravel())

    def _texture(self, layer: Any, u: Any, v: Any) -> Any:
        side, x, y = SIDE, dr.floor(u), dr.floor(v)

        def texel(right: int, down: int) -> Any:
            row, column = (mi.Int32(y) + down) & (side - 1), (mi.Int32(x) + right) & (side - 1)
            return dr.gather(mi.Vector3f, self._texels, mi.UInt32((mi.Int32(layer) * side + row) * side + column))

        return dr.lerp(dr.lerp(texel(0, 0), texel(1, 0), u - x), dr.lerp(texel(0, 1), texel(1, 1), u - x), v - y)

    def _trace(self, origin: Any, way: Any, light: Light) -> tuple[Any, Any, Any]:
        hit = self._scene.ray_intersect_preliminary(mi.Ray3f(origin, way), coherent=True)
        found, round_part = hit.is_valid(), hit.shape == mi.ShapePtr(self._cones)
        row = (hit.prim_index + dr.select(round_part, 0, self._first_triangle)) * columns.COLUMNS
        values = [dr.gather(mi.Float, self._table, row + column, found) for column in range(columns.COLUMNS)]
        a, b, c, tint = (mi.Vector3f(values[span]) for span in (columns.A, columns.B, columns.C, columns.COLOUR))
        point, axis = origin + way * dr.select(found, hit.t, 0), mi.Vector3f(values[columns.GRAIN])
        layer = dr.select(found, values[columns.LAYER], textures.HORIZON)
        # A cone's texture and a leaf's start at its first point. That of other triangles runs on across their edges.
        anchored = round_part | (layer == textures.LEAF)
        offset, extent = point - dr.select(anchored, a, 0), dr.norm(b - a)
        along, start_m = dr.dot(offset, axis), dr.select(anchored, values[columns.ALONG], 0)
        on_axis = _clip(along, 0, extent)
        true_normal = dr.normalize(dr.select(round_part, offset - axis * on_axis, dr.cross(b - a, c - a)))
        true_normal = dr.select(dr.dot(true_normal, way) > 0, -true_normal, true_normal)
        side = dr.normalize(dr.cross(axis, mi.Vector3f(0.48, 0.6, -0.64)))
        turns = _quarter_turns(dr.dot(true_normal, side), dr.dot(true_normal, dr.cross(axis, side)))
        around = turns * dr.lerp(c.x, c.y, on_axis / extent) * dr.pi / 2
        scale = values[columns.TEXELS]
        u = (along + dr.select(round_part, start_m, 0)) * scale
        v = dr.select(round_part, around, dr.dot(offset, dr.cross(axis, true_normal))) * scale
        skyward = _clip(0.5 - way.z / (2 * textures.HORIZON_SINE), 0, 0.99) * SIDE
        bearing = _quarter_turns(way.y, way.x) * SIDE
        texture = self._texture(layer, dr.select(found, u, bearing), dr.select(found, v, skyward))
        # Coarser noise tilts the surface and stains it, which also hides that the texture repeats.
        waves = self._texture(textures.WAVES, (along + start_m) * scale * _WAVE_SCALE, v * _WAVE_SCALE)
        waves *= values[columns.RELIEF]
        normal = dr.normalize(true_normal + waves)
        tint *= dr.exp(0.6 * waves.x + 0.2 * waves)

        sun, sunlight = _opaque(light.towards_sun), _opaque(light.sunlight)
        facing, translucency = dr.dot(normal, sun), values[columns.TRANSLUCENCY]
        start = point + true_normal * dr.select(dr.dot(true_normal, sun) > 0, 5e-4, -5e-4)
        may_be_lit = found & ((facing > 0) | ~round_part)
        lit = may_be_lit & ~self._scene.ray_test(mi.Ray3f(start, sun), coherent=True, active=may_be_lit)
        direct = dr.select(facing > 0, mi.Vector3f(facing), -facing * translucency * mi.Vector3f(1.5, 1.4, 0.5))
        ambient = dr.lerp(_opaque(light.bounce), _opaque(light.skylight), 0.5 + 0.5 * normal.z)
        head_on = abs(dr.dot(normal, way))
        ambient = ambient * dr.lerp(1, 1.2 * head_on, dr.select(round_part, _opaque(light.rim_shade), 0.3))
        lamplight = _opaque(light.lamp) * head_on / (0.3 + hit.t * hit.t)
        ambient += lamplight
        ambient += sunlight * (0.25 * translucency * dr.select(round_part, 1, 0.4))
        glint = dr.power(_clip(dr.dot(normal, dr.normalize(sun - way)), 0, 1), 40)
        sheen = (0.06 + 0.5 * dr.square(dr.square(1 - head_on))) * _clip((way + 2 * head_on * normal).z + 0.3, 0, 1)
        shine = glint * (dr.select(lit, sunlight, 0) + 0.3 * ambient) + sheen * _opaque(light.skylight)
        shine += lamplight * dr.power(head_on, 30)
        radiance = tint * texture * (ambient + dr.select(lit, direct * sunlight, 0)) + values[columns.GLOSS] * shine
        # Only the sky is bright in blue.
        sky = dr.select(found, 0, _clip(4 * texture.z - 1.2, 0, 1))
        radiance = dr.select(found, radiance, texture * _opaque(light.land))
        clear = dr.exp(-_clip(hit.t, 0, _HAZE_DEPTH_M) * _opaque(light.haze))
        radiance = dr.lerp(_opaque(light.skylight) * 0.4, radiance, clear)
        return dr.lerp(radiance, texture * _opaque(light.sky), sky), hit.t, values[columns.OWNER]

    def render(self, camera: Camera, world_from_camera: np.ndarray, light: Light, *, smooth: bool = True) -> Rendering:
        """Render a view.

        Colour is sampled at each pixel's centre and, if `smooth`, at its corners, which takes twice as long. The rays
        go in tiles, which Embree traces fastest.
        """
        samples, bands, width = 1 + smooth, camera.height // _TILE + 1, camera.width + 1
        index = dr.arange(mi.UInt32, samples * bands * width * _TILE)
        corner, band = mi.Float(index // (bands * width * _TILE)) / 2, index // (width * _TILE) % bands
        x = (mi.Float(index // _TILE % width) - corner - _opaque(camera.cx)) / _opaque(camera.fx)
        y = (mi.Float(band * _TILE + index % _TILE) - corner - _opaque(camera.cy)) / _opaque(camera.fy)
        right, down, ahead, origin = map(_opaque, world_from_camera[:3].T)
        way = right * x + down * y + ahead
        radiance, distance, owner = self._trace(origin, dr.normalize(way), light)
        planes = [*radiance, distance / dr.norm(way), owner]
        dr.eval(planes)
        red, green, blue, depth, owners = (
            plane.numpy().reshape(samples, bands, width, _TILE).transpose(0, 1, 3, 2).reshape(samples, -1, width)
            for plane in planes
        )
        colour, *corners = (cv2.merge([red[i], green[i], blue[i]]) for i in range(samples))
        if smooth:
            colour = cv2.addWeighted(colour, 0.6, cv2.blur(corners[0], (2, 2), anchor=(0, 0)), 0.4, 0)
        frame = np.s_[: camera.height, : camera.width]
        colour = colour[frame]
        return Rendering(
            cv2.patchNaNs(np.ascontiguousarray(colour), 0), depth[0][frame].copy(), owners[0][frame].astype(np.int32)
        )
