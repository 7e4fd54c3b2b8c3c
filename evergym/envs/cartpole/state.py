"""The structs that Python and the compiled step share: a task's record, and the lanes' state.

A *lane* is one of the environments that a simulator steps together. The cart-pole keeps `BLOCK`
lanes side by side in each `Block`, so that a step loads a quantity for all of them as one wide
number, with no gathering. A lane's *slot* is its position in its block.
"""

from typing import Annotated

from evergym.compiled.jit import inline
from evergym.compiled.simd import Real, load, store
from evergym.compiled.simulator import BLOCK
from evergym.compiled.structs import Long, Struct
from evergym.envs.cartpole.dynamics import Cart, Pole, State

NUM_POLES = 2
STATE_SIZE = len(State._fields)
X, VELOCITY, ANGLE_1, SPIN_1, ANGLE_2, SPIN_2 = range(STATE_SIZE)

GRUAU_WINDOW = 100
"""The number of final steps over which Gruau's fitness measures how much the system moves."""


class TaskRecord(Struct):
    """A lane's task, and the simulator's options, in the form that compiled code reads.

    A reset copies the task's part into the lane's block, so a new task changes no running episode.
    """

    cart: Cart
    poles: Annotated[list[Pole], NUM_POLES]
    start: Annotated[list[float], STATE_SIZE]
    start_noise: float
    sensor_noise: float
    goal: Long

    # These are the same in every lane's record.
    state_size: int  # the entries in use: 4 with one pole, and 6 with two
    observation_stride: int  # 1 to observe every entry, and 2 to skip the velocities
    force_per_action: float
    force_at_zero: float
    uses_gruau_reward: int


class Column(Struct):
    """One number for each lane of a block: `column.of[slot]`."""

    of: Annotated[list[float], BLOCK]


class PoleColumns(Struct):
    """The fields of a `Pole`, for each lane of a block."""

    mass: Column
    moment: Column
    drag: Column
    gain: Column


class Block(Struct):
    """The running episodes of `BLOCK` lanes. Checkpoints record these fields' names and order."""

    state: Annotated[list[Column], STATE_SIZE]
    cart_mass: Column  # with its poles
    friction: Column
    poles: Annotated[list[PoleColumns], NUM_POLES]
    shown: Annotated[list[Column], STATE_SIZE]  # the sensors' readings of the state
    action: Column
    applied: Column  # the last force, for the picture
    stepping: Column  # 1 where the lane's order is STEP, and 0 elsewhere
    sensor_noise: Column
    goal: Annotated[list[Long], BLOCK]
    jiggles: Annotated[list[Column], GRUAU_WINDOW]  # a ring buffer of the terms of Gruau's sum


@inline
def load_column(column: Column) -> Real:
    """Return a column as one wide number."""
    return load(column.of, 0, BLOCK)


@inline
def store_column(column: Column, values: Real) -> None:
    """Write a wide number into a column."""
    store(column.of, 0, values)


@inline
def load_state(block: Block) -> State:
    """Return the state of all of a block's lanes."""
    return State(
        load_column(block.state[X]),
        load_column(block.state[VELOCITY]),
        load_column(block.state[ANGLE_1]),
        load_column(block.state[SPIN_1]),
        load_column(block.state[ANGLE_2]),
        load_column(block.state[SPIN_2]),
    )


@inline
def store_state(block: Block, state: State) -> None:
    """Write the state of all of a block's lanes."""
    for entry in range(STATE_SIZE):
        store_column(block.state[entry], state[entry])


@inline
def load_cart(block: Block) -> Cart:
    """Return the cart's constants for all of a block's lanes."""
    return Cart(load_column(block.cart_mass), load_column(block.friction))


@inline
def load_pole(columns: PoleColumns) -> Pole:
    """Return one pole's constants for all of a block's lanes."""
    return Pole(
        load_column(columns.mass),
        load_column(columns.moment),
        load_column(columns.drag),
        load_column(columns.gain),
    )
