"""The tiles as 8 × 8 pictures."""

import numpy as np

SIDE = 8

_ORE = "........ .oo..... .oO...o. ......O. ...oo... ...Oo... o.....oo ......Oo"
# For each tile: the colours of ".", "o" and "O", and its rows.
_TILES = [
    (
        "6aa84f 5c9944 000000",
        "........ .o...... ......o. ........ ...o.... ........ o....o.. ........",
    ),
    (
        "e2cf92 d2bc78 000000",
        "........ ..o..... ........ .....o.. o....... ........ ...o...o ........",
    ),
    (
        "7a5c40 694d34 000000",
        "........ .oo..... ......o. ........ ...oo... o....... ......o. ........",
    ),
    (
        "8e9199 80838b 000000",
        "........ ooo..... ........ ....ooo. ........ .ooo.... ......oo ........",
    ),
    (
        "3b7cc9 69a3e3 000000",
        "........ .oo..... o..oo... ........ ........ ....oo.. ...o..oo ........",
    ),
    (
        "d9480f f59f00 ffe066",
        "..o..... .oOo..o. ..o..... .....oo. o...oOOo .....oo. .oo..... ........",
    ),
    (
        "6aa84f 1f5c2e 5c3a1e",
        "..oooo.. .oooooo. oooooooo oooooooo .oooooo. ...OO... ...OO... ..OOOO..",
    ),
    (
        "3c3f46 b4b8c0 6e727c",
        "ooo.oooO oOO.ooOO ........ o.oooo.o O.ooOO.O ........ oooO.ooo oOOO.oOO",
    ),
    ("62656d e8a87c b5673a", _ORE),
    (
        "2a2d3a 7df9ff ffffff",
        "........ ..oooo.. .oOOooo. oOoooooo .oooooo. ..oooo.. ...oo... ........",
    ),
]
_PLAYER = (
    "000000 b02a4c ffd9b3",
    "...OO... ...OO... .oooooo. O.oooo.O O.oooo.O ..oooo.. ..o..o.. ..o..o..",
)


def _picture(colours: str, rows: str) -> np.ndarray:
    palette = np.frombuffer(bytes.fromhex(colours), np.uint8).reshape(-1, 3)
    return np.asarray(palette[[[".oO".index(mark) for mark in row] for row in rows.split()]])


SPRITES = np.array([_picture(*tile) for tile in _TILES])
PLAYER = _picture(*_PLAYER)
"""Black where the ground shows."""

STANDING = np.where(PLAYER.any(axis=2, keepdims=True), PLAYER, SPRITES)
"""Each tile, with the player on it."""
