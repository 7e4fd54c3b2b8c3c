"""The episode loops: jobs for fixed policies, and episodes for strategies that adapt."""
