"""``lrmodel inpaint``."""

import json
import math
from dataclasses import replace
from pathlib import Path

import click

from lrmodel.cli.errors import BadInput, blaming
from lrmodel.cli.reading import INPUT_FILE


@click.command(short_help="Fill the missing pixels of an image.")
@click.argument("image", type=INPUT_FILE)
@click.option("--mask", type=INPUT_FILE, help="An image of the same size: black or transparent where missing.")
@click.option("--invert-mask", is_flag=True, help="The mask is white, or opaque, where pixels are missing.")
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="Write the filled image (.png, .tif).",
)
@click.option("--reference", type=INPUT_FILE, help="The undamaged image, to report the PSNR.")
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="For the held-out pixels.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def inpaint(
    image: Path, mask: Path | None, invert_mask: bool, output: Path, reference: Path | None, seed: int, as_json: bool
) -> None:
    """Fill the missing pixels of IMAGE by log-determinant completion. Known pixels stay as they are.

    IMAGE is grey or colour, of 8 or 16 bits. A pixel is missing if it is wholly transparent, or if the mask
    says so. The model is not convex, so nothing is proved about the answer.

    Exit status: 0 written, 2 bad input.
    """
    import numpy as np

    from lrmodel.core.progress import Progress
    from lrmodel.files.streams import check_writable
    from lrmodel.models import inpainting

    try:
        from lrmodel.files.images import check_image_format, read_image, write_image
    except ModuleNotFoundError as error:
        raise BadInput(str(error)) from error

    if invert_mask and not mask:
        raise click.UsageError("--invert-mask needs --mask.")
    with blaming(output):
        check_image_format(output)
        check_writable(output, filter(None, [image, mask, reference]))
    with blaming(image):
        picture = read_image(image)
        missing = picture.transparent
        if not (mask or missing.any()):
            raise ValueError("has no transparent pixels; say which are missing with --mask")
    if mask:
        with blaming(mask):
            if (marks := read_image(mask)).pixels.shape[:2] != missing.shape:
                raise ValueError(f"is {marks}, but the image is {picture}")
            missing = missing | (marks.dark != invert_mask)
    if reference:
        with blaming(reference):
            if (truth := read_image(reference)).pixels.shape != picture.pixels.shape:
                raise ValueError(f"is {truth}, but the image is {picture}")

    with blaming(mask or image), Progress(None) as display:
        filled = inpainting.inpaint(picture.pixels, missing, seed=seed, show=display.show)
    alpha = None if picture.alpha is None else np.where(missing, picture.peak, picture.alpha)
    with blaming(output):
        write_image(output, replace(picture, pixels=filled.image, alpha=alpha))

    count, copied = int(missing.sum()), int(filled.copied.sum())
    lines = [f"Filled {count:,} pixels ({100 * missing.mean():.3g}%) of {picture}. No bound is known."]
    if copied:
        lines.append(f"{copied:,} of them are not estimates but copies: no known pixel links their row and column.")
    if missing.mean() > 0.5 and mask:
        lines.append("Most of the image was missing. If the mask is the other way round, change --invert-mask.")
    psnr = math.inf
    if reference:
        psnr = inpainting.psnr(filled.image / picture.peak, truth.pixels / truth.peak, 1)
        lines.append(f"PSNR {psnr:.2f} dB against {reference}.")
    report = {"filled": count, "copied": copied, "scales": filled.scales, "psnr": psnr if psnr < math.inf else None}
    click.echo(json.dumps(report, indent=2) if as_json else "\n".join([*lines, f"Wrote {output}."]))
