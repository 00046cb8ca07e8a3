"""What a user declares: worlds, rewards, people, beliefs and chains."""
