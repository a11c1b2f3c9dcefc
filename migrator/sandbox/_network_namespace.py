"""Runs servers in a network namespace that reaches only some of our loopback ports, and that nothing can reach.

Argo CD's controller listens on all interfaces, and cannot be told otherwise. The servers end when our input does.
"""

import ctypes
import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from migrator._system.polling import poll

_NEW_USER_AND_NETWORK = 0x10000000 | 0x40000000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def _unshare() -> None:
    user, group = os.getuid(), os.getgid()
    if ctypes.CDLL(None, use_errno=True).unshare(_NEW_USER_AND_NETWORK):
        sys.exit(f"this user may not make a network namespace: {os.strerror(ctypes.get_errno())}")
    for name, text in {"setgroups": "deny", "uid_map": f"0 {user} 1", "gid_map": f"0 {group} 1"}.items():
        Path("/proc/self", name).write_text(text)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sh22x", b"lo", _UP))


def _inside(config: dict[str, Any], outside: socket.socket) -> None:
    _unshare()
    listeners = [socket.create_server(("127.0.0.1", port)) for port in config["ports"]]
    socket.send_fds(outside, [b"."], [each.fileno() for each in listeners])
    servers = []
    try:
        for name, each in config["servers"].items():
            with Path(f"{name}.log").open("wb") as log:
                streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
                servers.append(subprocess.Popen(each["command"], env=each["env"], **streams))
            if each["port"]:
                poll(
                    partial(_listens, each["port"]),
                    lambda is_up: is_up or servers[-1].poll() is not None,
                    interval=0.05,
                )
        if all(server.poll() is None for server in servers):
            print("ready", flush=True)
            sys.stdin.read()
    finally:
        for server in servers:
            server.kill()
            server.wait()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _relay(listener: socket.socket) -> None:
    while True:
        inner, _ = listener.accept()
        with suppress(OSError):
            outer = socket.create_connection(listener.getsockname())
            for ends in ((inner, outer), (outer, inner)):
                ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=_pump, args=ends, daemon=True).start()


def _pump(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def main() -> None:
    config = json.loads(sys.argv[1])
    ours, theirs = socket.socketpair()
    if not (child := os.fork()):
        _inside(config, theirs)
        return
    theirs.close()
    for listener in socket.recv_fds(ours, 1, len(config["ports"]))[1]:
        threading.Thread(target=_relay, args=[socket.socket(fileno=listener)], daemon=True).start()
    os.waitpid(child, 0)


if __name__ == "__main__":
    main()
