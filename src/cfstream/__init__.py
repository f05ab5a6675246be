"""Error bounds for a production classifier whose labels are censored."""
