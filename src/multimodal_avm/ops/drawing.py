"""Draws simple pictures of rooms, for the generated town."""

import numpy as np
from PIL import Image, ImageDraw

WIDTH, HEIGHT = 320, 240
_NEW = {"wall": (236, 236, 232), "floor": (196, 168, 128), "furniture": (96, 112, 128), "frame": (70, 72, 76)}
_WORN = {"wall": (186, 168, 120), "floor": (112, 84, 58), "furniture": (120, 72, 44), "frame": (104, 66, 36)}


def draw_room(is_kitchen: bool, renovated: bool, random: np.random.Generator) -> Image.Image:
    def tint(part: str, spread: int = 18) -> tuple[int, ...]:
        shifted = np.array((_NEW if renovated else _WORN)[part]) + random.integers(-spread, spread, 3)
        return tuple(shifted.clip(0, 255).tolist())

    def between(low: int, high: int) -> int:
        return int(random.integers(low, high))

    image = Image.new("RGB", (WIDTH, HEIGHT), tint("wall", 10))
    draw, horizon = ImageDraw.Draw(image), between(140, 195)
    draw.polygon([(0, horizon), (WIDTH, horizon + between(-25, 25)), (WIDTH, HEIGHT), (0, HEIGHT)], tint("floor"))
    for _ in range(0 if renovated else between(3, 8)):  # stains
        x, y = between(0, WIDTH), between(0, horizon - 40)
        draw.ellipse([x, y, x + between(15, 60), y + between(10, 35)], tint("floor", 8))
    left, top, width = between(10, 210), between(15, 55), between(55, 105)
    for pane in (left, left + width // 2):
        draw.rectangle([pane, top, pane + width // 2, top + 75], (176, 212, 238), tint("frame"), 4)
    for _ in range(between(2, 5)):  # pictures and shelves
        x, y = between(0, WIDTH - 40), between(10, 90)
        draw.rectangle([x, y, x + between(15, 45), y + between(6, 40)], tint("furniture", 70), tint("frame"), 2)
    start, colour = between(0, 130), tint("furniture", 35)
    if is_kitchen:
        for x in range(start, start + between(130, 200), 42):
            draw.rectangle([x, horizon - 40, x + 40, horizon + 22], colour, tint("frame"), 2)
            draw.ellipse([x + 30, horizon - 28, x + 35, horizon - 23], (225, 225, 225))
    else:
        end = start + between(110, 180)
        draw.rounded_rectangle([start, horizon - 38, end, horizon + 10], 12, colour)
        draw.rounded_rectangle([start - 8, horizon - 8, end + 8, horizon + 30], 10, tint("furniture"))
    return image
