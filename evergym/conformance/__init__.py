"""What every environment and algorithm must do, as checks that anyone can run on their own."""
