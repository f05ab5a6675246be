"""What a policy of exploration would publish and cost."""
