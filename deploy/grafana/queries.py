"""What the dashboards' queries share."""

FLEET = 'job=~"$job", instance=~"$instance"'
ONE = f'{FLEET}, monitor="$monitor"'
DATE = "time:YYYY-MM-DD"
VALID = {0: ("void", "purple"), 1: ("holds", "green")}


def worst(metric: str, where: str, by: str = "") -> str:
    """Bounds cannot be added or averaged. One worker publishes each, so max only drops labels."""
    return f"max{f' by ({by}) ' if by else ''}(cfstream_{metric}{{{where}}})"


def moment(metric: str, where: str, by: str = "") -> str:
    """Grafana reads dates as milliseconds."""
    return f"1000 * {worst(f'{metric}_timestamp_seconds', where, by)}"
