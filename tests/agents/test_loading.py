"""How the transports load. Each test needs a process that has not imported them yet."""

import os
import ssl
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from support.flows import output
from support.model import ScriptedModel, agent_flow


def self_signed():
    """A key and its certificate for 127.0.0.1, as one PEM file."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    days = now - timedelta(1), now + timedelta(1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *days)
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    certificate = builder.add_extension(names, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return private + certificate.public_bytes(pem)


def test_an_https_endpoint_is_verified_from_the_first_call(workspace):
    trusted, other = (workspace.write(name, self_signed()) for name in ("a.pem", "b.pem"))
    context, model = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ScriptedModel("Hello.")
    context.load_cert_chain(trusted)
    model.socket = context.wrap_socket(model.socket, server_side=True)
    workspace.write("wirework.toml", model.config.replace("http:", "https:"))
    workspace.save(agent_flow())
    with model:
        refused, accepted = (
            workspace.cli("run", "main", env=os.environ | {"SSL_CERT_FILE": str(file)})
            for file in (other, trusted)
        )
    assert ("certificate" in refused["error"]["message"], output(accepted)) == (True, "Hello.")


def test_warming_up_imports_both_transports_off_the_loop(workspace):
    script = """
import asyncio, gc, sys, threading
from wirework.runtime import Project
from wirework.runtime.models.client import Models

def note(event, args):
    if event == "import" and args[0] in ("litellm._logging", "aiohttp.client"):
        print(args[0], threading.current_thread() is threading.main_thread())

async def main():
    async with Project() as project:
        await project.services.get(Models).warm_up()

gc.disable()
sys.addaudithook(note)
asyncio.run(main())
gc.freeze()
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=workspace.root, text=True)
    assert sorted(printed.splitlines()) == ["aiohttp.client False", "litellm._logging False"]
