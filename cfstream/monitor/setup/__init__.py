"""What a monitor is told: its settings, baseline, policies and calendar."""
