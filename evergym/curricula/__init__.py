"""What a curriculum is made of: task mutation, a replay buffer, and task sampling."""
