"""The fast engine: what Box2D 2.3 computes for this one body on static ground."""
