"""Where patient data may go. Every check is made on names alone, before any prompt is sent."""

import ipaddress
from dataclasses import dataclass
from urllib.parse import urlsplit

from icubench.core.errors import InputError
from icubench.core.manifest import Access
from icubench.models.spec import IN_PROCESS, ModelSpec

_RULE = (
    "This data is restricted: PhysioNet forbids passing credentialed data to a service "
    "unless you have verified that it retains nothing."
)
_OLLAMA_CLOUD = "ollama.com"
_UNSEEN = {"python": "a python/ model", "batch": "a batch file", "inspect": "Inspect AI"}


@dataclass(frozen=True)
class Policy:
    access: Access
    allow_remote: str | None = None

    def names(self, address: str) -> bool:
        """Whether the user named this host, or the data needs no such consent."""
        names = (self.allow_remote or "").split(",")
        named = {host_of(name.strip()) for name in names if name.strip()}
        return self.access is not Access.RESTRICTED or host_of(address) in named

    def check(self, address: str) -> None:
        host = host_of(address)
        if not (is_loopback(host) or self.names(address)):
            raise InputError(
                f"Nothing was sent to {host}. {_RULE} It goes only to this machine (127.0.0.1) "
                f"unless you name the host. If your agreement covers it, add --allow-remote {host}."
            )

    def check_unseen(self, way_out: str) -> None:
        """For a `python` model, a `batch` file or `inspect`: where they lead cannot be seen."""
        if not self.names(way_out):
            raise InputError(
                f"{_RULE} icubench cannot see where {_UNSEEN[way_out]} takes it. "
                f"If your agreement covers that place, add --allow-remote {way_out}."
            )

    def check_model(self, spec: ModelSpec) -> None:
        if spec.provider == "python":
            self.check_unseen("python")
        if spec.provider not in IN_PROCESS:
            for server in spec.servers:
                self.check(server)
            tag = spec.name.partition(":")[2].rpartition(":")[2].strip().lower()
            if tag == "cloud" or tag.endswith("-cloud"):
                self.check_passed_on(spec, _OLLAMA_CLOUD)

    def check_passed_on(self, spec: ModelSpec, address: str) -> None:
        """For a server, such as Ollama on this machine, that passes a model's requests on."""
        host = host_of(address)
        if not (is_loopback(host) or self.names(host)):
            raise InputError(
                f"No prompt was sent, since the server passes {spec} on to {host}. {_RULE} Use a "
                f"model that runs on this machine. If your agreement covers {host}, add "
                f"--allow-remote {host}."
            )


def host_of(address: str) -> str:
    """The host in a URL, in `host:port`, or alone."""
    try:
        return str(ipaddress.ip_address(address))
    except ValueError:
        pass
    try:
        return urlsplit(address if "://" in address else f"//{address}").hostname or address
    except ValueError:
        return address


def is_loopback(host: str) -> bool:
    """No name is looked up: a name that leads here today may lead elsewhere tomorrow."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
