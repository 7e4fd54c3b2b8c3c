"""Torch building blocks that the gradient learners and the bonuses share."""
