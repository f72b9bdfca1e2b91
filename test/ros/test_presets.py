"""A preset finds its driver's topics, whichever model and version publishes them."""

import pytest
from feed import feeding, streams

REALSENSE = "/camera/camera/color/camera_info", "/camera/camera/aligned_depth_to_color/image_raw"
OAK = "/oak/rgb/camera_info", "/oak/stereo/image_raw"


@pytest.mark.parametrize(
    ("preset", "others", "images"),
    [
        ("realsense", REALSENSE, ["/camera/camera/color/image_rect_raw", "/camera/camera/color/image_raw"]),
        ("oak", OAK, ["/oak/rgb/image_raw", "/oak/rgb/image_rect"]),
    ],
)
def test_each_variant_of_a_driver_gives_targets(preset, others, images):
    with feeding(camera_preset=preset, nearest_depth=0.0) as feed:
        feed.rig.status(lambda status: all(image in status.message for image in images))
        for image in images:
            topics = dict.fromkeys(streams()) | dict(zip([*others, image], streams().values(), strict=True))
            assert len(feed.positions(**topics)) >= 1
            feed.unplug(image)
        wider = streams()["camera_info"]
        wider.k, wider.p = wider.k * [0.6, 1, 1, 1, 0.6, 1, 1, 1, 1], 0 * wider.p
        feed.until_it_says("not registered", **topics, **{others[1].replace("image_raw", "camera_info"): wider})
