"""Writes raster frames as an animation."""

import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from evosoc.errors import create_unknown_name_error
from evosoc.io.files import write_atomically

_TARGET_SIDE, _CAPTION_HEIGHT = 500, 22
"""In pixels."""


def write_gif(
    path: Path, frames: Iterable[tuple[NDArray[np.uint8], str]], frame_duration_ms: int = 80
) -> None:
    """Write a GIF. Each frame is RGB values of shape (rows, columns, 3), and a caption."""
    if path.suffix.lower() != ".gif":
        raise create_unknown_name_error("animation format", path.suffix.lstrip("."), ["gif"])
    images = []
    for pixels, caption in frames:
        image = Image.fromarray(pixels)
        scale = _TARGET_SIDE // max(image.size) or 2 * _TARGET_SIDE / max(
            *image.size, 2 * _TARGET_SIDE
        )
        size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
        canvas = Image.new("RGB", (size[0], size[1] + _CAPTION_HEIGHT), "#EEEEEE")
        canvas.paste(image.resize(size, Image.Resampling.NEAREST))
        ImageDraw.Draw(canvas).text((6, size[1] + 3), caption, "black", font_size=13)
        images.append(canvas.quantize(64, Image.Quantize.FASTOCTREE))
    file = io.BytesIO()
    images[0].save(
        file, "GIF", save_all=True, append_images=images[1:], duration=frame_duration_ms, loop=0
    )
    write_atomically(path, file.getvalue())
