"""Grey and colour images of 8 or 16 bits. Pillow would cut 16-bit colour to 8, so imagecodecs has that depth."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lrmodel.data.extras import needs_extra
from lrmodel.files.limits import check_size
from lrmodel.files.streams import parsing, replacing
from lrmodel.linalg.arrays import Array

with needs_extra("image", "reading and writing images"):
    import imagecodecs
    from PIL import ExifTags, Image, ImageOps

MAX_PIXELS = 64_000_000
_READ = ("PNG", "TIFF", "JPEG", "WEBP", "BMP", "GIF")
_LOSSLESS = {".png": "PNG", ".tif": "TIFF", ".tiff": "TIFF"}


@dataclass(frozen=True, eq=False)
class Picture:
    """Unsigned `pixels`, height × width × 1 or 3, with the opacity of each and the colour profile, if any."""

    pixels: Array
    alpha: Array | None = None
    profile: bytes | None = None

    @property
    def peak(self) -> int:
        """The value of white."""
        return int(np.iinfo(self.pixels.dtype).max)

    @property
    def transparent(self) -> Array:
        """Where the picture is wholly transparent."""
        return np.zeros(self.pixels.shape[:2], bool) if self.alpha is None else self.alpha == 0

    @property
    def dark(self) -> Array:
        """Where it is transparent, or at most half as bright as its brightest pixel: a mask may hold 0 and 1."""
        brightness = self.pixels.max(axis=2)
        if self.transparent.any():  # then the transparency is the mask, whatever colour it was painted in
            return self.transparent
        return brightness <= brightness.max() // 2

    def __str__(self) -> str:
        height, width, channels = self.pixels.shape
        return f"{width:,} × {height:,}, {'grey' if channels == 1 else 'colour'}, {8 * self.pixels.itemsize} bits"


def read_image(path: Path) -> Picture:
    """Read an image, turned upright if its camera asks for that."""
    with (
        warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
        parsing("a PNG, TIFF, JPEG, WebP, BMP or GIF image"),
        Image.open(path, formats=_READ) as image,
    ):
        check_size(image.width * image.height, MAX_PIXELS, "pixels")
        if image.format != "MPO" and getattr(image, "is_animated", False):  # MPO is a JPEG with a preview
            raise ValueError("it has several frames; save the one to use")
        if image.mode in ("F", "I", "CMYK", "LAB"):
            raise ValueError(f"its mode is {image.mode}; convert it to grey or RGB of 8 or 16 bits")
        profile = image.info.get("icc_profile")
        deep = image.format == "PNG" and ";16" in str(image.tile[0][3])
        tags, tag = image.getexif(), ExifTags.Base
        if deep or (image.format == "TIFF" and np.max(tags.get(tag.BitsPerSample, 1)) > 8):
            turned, planar = tags.get(tag.Orientation, 1) != 1, tags.get(tag.PlanarConfiguration, 1) != 1
            if turned or planar or tags.get(tag.PhotometricInterpretation) == 0:
                raise ValueError("it has 16 bits and is stored turned, inverted or in planes; save it as a plain PNG")
            planes = (imagecodecs.png_decode if image.format == "PNG" else imagecodecs.tiff_decode)(path.read_bytes())
        else:
            mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
            planes = np.asarray(ImageOps.exif_transpose(image).convert(mode + "A" * image.has_transparency_data))
    planes = np.atleast_3d(planes)
    if planes.shape[2] in (1, 3):
        return Picture(planes, None, profile)
    return Picture(planes[..., :-1], planes[..., -1], profile)


def check_image_format(path: Path) -> None:
    """Refuse a name that does not stand for a format without loss."""
    if path.suffix.lower() not in _LOSSLESS:
        raise ValueError("the name must end in .png, .tif or .tiff: other formats would change the known pixels")


def write_image(path: Path, picture: Picture) -> None:
    """Write an image at its own depth, whole or not at all."""
    check_image_format(path)
    kind = _LOSSLESS[path.suffix.lower()]
    planes = picture.pixels if picture.alpha is None else np.dstack([picture.pixels, picture.alpha])
    planes = np.ascontiguousarray(planes[..., 0] if planes.shape[2] == 1 else planes)
    with replacing(path) as stream:
        if planes.itemsize == 1:
            Image.fromarray(planes).save(stream, kind, icc_profile=picture.profile)
        elif kind == "PNG":
            stream.write(imagecodecs.png_encode(planes))
        else:
            photometric = "rgb" if picture.pixels.shape[2] == 3 else "minisblack"
            extra = None if picture.alpha is None else "unassalpha"
            stream.write(
                imagecodecs.tiff_encode(planes, photometric=photometric, extrasample=extra, iccprofile=picture.profile)
            )
