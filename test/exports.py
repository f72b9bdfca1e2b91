"""One small scene, saved as each labelling tool would save it."""

import base64
import io
import json

import cv2
import numpy as np
from PIL import Image
from pycocotools import mask as rle

from zb_perception.io.coco import read_data_set
from zb_perception.io.images import read_photo

HEIGHT, WIDTH = 60, 100
CORNERS = [[10, 5], [40, 5], [40, 25], [10, 25]]
MASK = np.zeros((HEIGHT, WIDTH), bool)
MASK[5:25, 10:40] = True
PHOTO = np.where(MASK[..., None], np.uint8([230, 20, 20]), np.uint8([20, 120, 20]))
SHARES = np.divide(CORNERS, (WIDTH, HEIGHT))
YOLO_LINE = "0 " + " ".join(map(str, SHARES.ravel()))
# What a camera stores for each EXIF orientation, given the upright picture.
STORED = {
    1: lambda a: a,
    3: lambda a: a[::-1, ::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: a[::-1, ::-1].swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def save_photo(path, pixels=PHOTO, orientation=1, taken=None):
    exif = Image.Exif()
    exif[0x0112] = orientation
    if taken:
        exif.get_ifd(0x8769)[0x9003] = taken
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.ascontiguousarray(STORED[orientation](pixels))).save(path, exif=exif, quality=95)
    return path


def save_json(path, content, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, ensure_ascii=False), encoding)
    return path


def save_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def as_base64(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def shape(points=CORNERS, kind="polygon", label="cluster", **more):
    return {"label": label, "points": points, "shape_type": kind, "group_id": None, "flags": {}} | more


def labelme(folder, shapes, name="a", **more):
    save_photo(folder / f"{name}.jpg")
    content = {"shapes": shapes, "imagePath": f"{name}.jpg", "imageHeight": HEIGHT, "imageWidth": WIDTH}
    return save_json(folder / f"{name}.json", content | more)


def coco(file_name="a.jpg", size=(HEIGHT, WIDTH), name="cluster", **annotation):
    drawn = {"id": 0, "image_id": 0, "category_id": 0, "segmentation": [np.ravel(CORNERS).tolist()]}
    return {
        "images": [{"id": 0, "file_name": file_name, "height": size[0], "width": size[1]}],
        "categories": [{"id": 0, "name": name}],
        "annotations": [drawn | annotation],
    }


def task(*results, image="/data/upload/3/0a1b2c3d-a.jpg", **more):
    sized = [{"id": str(n), "original_width": WIDTH, "original_height": HEIGHT} | r for n, r in enumerate(results)]
    return {"data": {"image": image}, "annotations": [{"result": sized}]} | more


def as_rle(mask):
    encoded = rle.encode(np.asfortranarray(mask, np.uint8))
    return encoded | {"counts": encoded["counts"].decode()}


def imported(source, out, *, mappings=(), drops=(), **options):
    """The summary, and the set as training reads it."""
    from zb_training.labelling.formats.options import Options
    from zb_training.labelling.importing import import_labels

    summary = import_labels([source], out, Options(**options), mappings, drops)
    return summary, None if summary["boxes_without_mask"] else read_data_set(out / "annotations.json")


def reasons(summary):
    return " | ".join(fault["reason"] for fault in summary["skipped"])


def masks(data, index=0):
    return [rle.decode(label.mask) > 0 for label in data.photos[index].labels]


def assert_labels_lie_on_the_red(data):
    for index, photo in enumerate(data.photos):
        red, (mask,) = read_photo(photo.path)[..., 0] > 128, masks(data, index)
        assert (red & mask).sum() / (red | mask).sum() > 0.9


def texture(seed, size=(300, 400)):
    """A scene with detail at every scale, unlike that of any other seed."""
    rng = np.random.default_rng(seed)
    image = np.full((*size, 3), 110, np.uint8)
    for radius in rng.uniform(2, 6, 500) * np.linspace(6, 1, 500):
        centre = (rng.random(2) * size[::-1]).astype(int).tolist()
        cv2.circle(image, centre, int(radius), rng.integers(20, 235, 3).tolist(), -1, cv2.LINE_AA)
    return image


def photo_set(folder, photos, name="annotations.json"):
    """A COCO set with one cluster on each of `photos`, which are pixels by file name."""
    content = coco() | {"images": [], "annotations": []}
    for number, (file_name, pixels) in enumerate(photos.items()):
        save_photo(folder / file_name, pixels)
        content["images"] += [coco(file_name, pixels.shape)["images"][0] | {"id": number}]
        content["annotations"] += coco(id=number, image_id=number)["annotations"]
    return save_json(folder / name, content)
