"""The fixed sizes of a course. They stand apart so that a task can read them without Numba."""

SEGMENT = 14 / 30  # metres from one point of the ground to the next; a task's unit of length
PAD_HEIGHT = 10 / 3  # metres from the world's origin up to the start pad

NUM_POINTS = 200  # in the line that is the ground
MAX_BOXES = 64  # stumps, steps and the walls of pits; one for each bit of an integer

# Places along the course, in segments.
START = 10  # where the walker stands at a reset
START_PAD = 20  # where the flat ground ends
FINISH = 190
