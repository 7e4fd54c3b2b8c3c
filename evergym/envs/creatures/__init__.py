"""What the MuJoCo environments share: the bodies, the physics, the simulator and the pictures."""
