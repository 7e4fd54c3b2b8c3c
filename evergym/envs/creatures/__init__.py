"""What the MuJoCo environments share: the bodies, the simulator and the pictures."""
