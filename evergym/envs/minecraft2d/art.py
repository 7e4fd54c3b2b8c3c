"""The sprites of the tiles and of the player, as 8 × 8 RGB pictures."""

import numpy as np

from evergym.envs.minecraft2d.tiles import TILES

SPRITE_SIZE = 8  # pixels along a side

_MARKS = ".oO"


def _sprite(colours: str, picture: str) -> np.ndarray:
    """Return a picture that is drawn in `_MARKS`, given each mark's colour in hexadecimal."""
    palette = np.frombuffer(bytes.fromhex(colours), np.uint8).reshape(len(_MARKS), 3)
    indices = [[_MARKS.index(mark) for mark in row] for row in picture.split()]
    return np.asarray(palette[indices])


_TILE_SPRITES = {
    "grass": _sprite(
        "6aa84f 5c9944 000000",
        """
        ........
        .o......
        ......o.
        ........
        ...o....
        ........
        o....o..
        ........
        """,
    ),
    "sand": _sprite(
        "e2cf92 d2bc78 000000",
        """
        ........
        ..o.....
        ........
        .....o..
        o.......
        ........
        ...o...o
        ........
        """,
    ),
    "dirt": _sprite(
        "7a5c40 694d34 000000",
        """
        ........
        .oo.....
        ......o.
        ........
        ...oo...
        o.......
        ......o.
        ........
        """,
    ),
    "stone": _sprite(
        "8e9199 80838b 000000",
        """
        ........
        ooo.....
        ........
        ....ooo.
        ........
        .ooo....
        ......oo
        ........
        """,
    ),
    "water": _sprite(
        "3b7cc9 69a3e3 000000",
        """
        ........
        .oo.....
        o..oo...
        ........
        ........
        ....oo..
        ...o..oo
        ........
        """,
    ),
    "lava": _sprite(
        "d9480f f59f00 ffe066",
        """
        ..o.....
        .oOo..o.
        ..o.....
        .....oo.
        o...oOOo
        .....oo.
        .oo.....
        ........
        """,
    ),
    "log": _sprite(
        "6aa84f 1f5c2e 5c3a1e",
        """
        ..oooo..
        .oooooo.
        oooooooo
        oooooooo
        .oooooo.
        ...OO...
        ...OO...
        ..OOOO..
        """,
    ),
    "cobblestone": _sprite(
        "3c3f46 b4b8c0 6e727c",
        """
        ooo.oooO
        oOO.ooOO
        ........
        o.oooo.o
        O.ooOO.O
        ........
        oooO.ooo
        oOOO.oOO
        """,
    ),
    "iron": _sprite(
        "62656d e8a87c b5673a",
        """
        ........
        .oo.....
        .oO...o.
        ......O.
        ...oo...
        ...Oo...
        o.....oo
        ......Oo
        """,
    ),
    "diamond": _sprite(
        "2a2d3a 7df9ff ffffff",
        """
        ........
        ..oooo..
        .oOOooo.
        oOoooooo
        .oooooo.
        ..oooo..
        ...oo...
        ........
        """,
    ),
}

# This is black where the ground shows.
_PLAYER_SPRITE = _sprite(
    "000000 b02a4c ffd9b3",
    """
    ...OO...
    ...OO...
    .oooooo.
    O.oooo.O
    O.oooo.O
    ..oooo..
    ..o..o..
    ..o..o..
    """,
)

SPRITES = np.array([_TILE_SPRITES[tile] for tile in TILES])
"""Each tile's sprite, by [tile, row, column, channel]."""

SPRITES_WITH_PLAYER = np.where(_PLAYER_SPRITE.any(axis=2, keepdims=True), _PLAYER_SPRITE, SPRITES)
"""Each tile's sprite, with the player standing on it."""
