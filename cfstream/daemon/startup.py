"""All that a start or a reload reads from outside, gathered before anything changes."""

from dataclasses import dataclass

import msgspec

from cfstream.config import Config
from cfstream.daemon.http.security import Security
from cfstream.errors import CfstreamError, placed
from cfstream.monitor.engine import MonitorSpec
from cfstream.publish.webhook import Webhook


@dataclass(frozen=True, slots=True)
class Startup:
    config: Config
    specs: list[MonitorSpec]
    security: Security
    webhook: Webhook | None

    @classmethod
    def of(cls, config: Config) -> "Startup":
        webhook = None
        if config.webhook is not None:
            with placed("[webhook]"):
                webhook = Webhook(
                    config.webhook.target(), config.webhook.token(), config.webhook.text_only
                )
        return cls(config, config.specs(), Security.of(config.server), webhook)


def refuse_what_needs_a_restart(old: Config, new: Config) -> None:
    before, after = _fixed_while_running(old), _fixed_while_running(new)
    if changed := [name for name in before if before[name] != after[name]]:
        raise CfstreamError(f"a change to {' and to '.join(changed)} needs a restart")
    # A line that is lost from the config must not let everyone in.
    if old.server.has_token and not new.server.has_token:
        raise CfstreamError(
            "[server] has lost token_file or token_env. Put it back, or restart to do without"
        )
    if old.server.allowed_hosts and not new.server.allowed_hosts and not new.server.host_names():
        raise CfstreamError('[server] has lost allowed_hosts. Put it back, or set it to ["*"]')


def _fixed_while_running(config: Config) -> dict[str, object]:
    return {
        "[server] listen": config.server.listen,
        "whether [server] has TLS": config.server.tls_certificate is None,
        "[state]": config.state,
        "[kafka_output]": config.kafka_output,
        "a [[source]], other than its input,": [
            msgspec.structs.asdict(source) | {"input": None} for source in config.sources
        ],
    }
