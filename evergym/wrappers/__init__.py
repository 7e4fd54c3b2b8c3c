"""The faces that show a simulator to other libraries, and the adapter that goes the other way."""
