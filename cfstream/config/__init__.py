"""The TOML config."""

from cfstream.config.load import Config, MonitorConfig, load_config

__all__ = ["Config", "MonitorConfig", "load_config"]
