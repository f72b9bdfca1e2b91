"""The order of the checks. Each group is imported only once the libraries are known to work."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from zb_perception.apps.doctor.findings import Finding
from zb_perception.apps.doctor.libraries import check_libraries, check_ros
from zb_perception.common.extras import needs_ros


def examine(
    params_files: list[Path] | None,
    overrides: list[str],
    options: Mapping[str, Any],
    bag_path: Path | None,
    given: tuple[str | None, ...],
    live_seconds: float | None,
) -> Iterator[Finding]:
    """Check this computer, and then the bag or, for `live_seconds`, the live topics.

    `given` are the colour, info and depth topics, where the user has named them.
    """
    libraries = list(check_libraries())
    yield from libraries
    if any(finding.level == "fail" for finding in libraries):
        return
    from zb_perception.apps.doctor import computer
    from zb_perception.apps.doctor.camera import CameraCheck
    from zb_perception.apps.doctor.hand_eye import HandEyeExamination
    from zb_perception.apps.doctor.rates import check_delays
    from zb_perception.bags.camera_topics import find_camera
    from zb_perception.bags.reader import Bag
    from zb_perception.bags.timeline import Timeline
    from zb_perception.pipeline import stages
    from zb_perception.pipeline.parameter_file import read_settings

    settings = read_settings(params_files, overrides, **options)
    bag, namespace = Bag(bag_path) if bag_path else None, options.get("namespace")
    yield check_ros()
    backend = list(computer.check_backend(settings))
    yield from backend
    yield computer.check_shared_memory()
    yield computer.check_dds_profile()
    if bag:
        camera = find_camera(bag.topics, *given, preset=settings.camera_preset, namespace=namespace)
        yield from (Finding("bag", "warn", text, "copy or record it again") for text in bag.damage.values())
        with closing(Timeline(bag, camera, namespace)) as timeline, ExitStack() as stack:
            yield from check_delays(timeline.delays())
            hand_eye = None
            if settings.world_frame and backend[0].level != "fail":
                models, pipeline = stages.load(settings)
                hand_eye = HandEyeExamination(settings, stack.enter_context(closing(models)), pipeline.self_mask)
            yield from CameraCheck(settings, camera).run(timeline, hand_eye)
    elif live_seconds:
        with needs_ros():
            from zb_perception.ros.sampling import sampling

        with sampling(given, settings.camera_preset, live_seconds) as (camera, entries):
            yield from CameraCheck(settings, camera).run(entries)
