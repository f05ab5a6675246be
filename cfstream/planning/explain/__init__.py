"""What a plan tells its reader beside the policy."""
