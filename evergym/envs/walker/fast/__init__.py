"""The fast engine: what Box2D 2.3 computes for this one jointed body on static ground.

Start at `step`, which runs Box2D's stages in Box2D's order:

1. `broadphase` lists the shapes near each part, and `narrowphase` finds their contact manifolds.
2. `island` solves the constraints of `joints` and `contacts` by sequential impulses.
3. `continuous` goes back over each part's motion, and handles each `time_of_impact` in it.

A `Real` is a float32 or a wide number, which is several of them in SIMD registers. The solver holds
one walker in each element. Collision detection holds one of a polygon's vertices in each.

Arithmetic is strict, so regrouping a sum, or undoing an `fma`, changes every trajectory.
"""
