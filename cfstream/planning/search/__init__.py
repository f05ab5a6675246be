"""The search for the cheapest policy that meets a target."""
