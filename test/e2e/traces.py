"""Reads and writes traces as docs/trace-format.md describes them, without feedbench's own code."""

import struct
import zlib
from pathlib import Path
from typing import NamedTuple

HEADER = b"feedbench trace\n" + struct.pack("<I", 1)
KINDS = """none recording end lost process unrecorded open close read write sync map advice buffered tfrecord stat list
rename remove connect pass step fetching fetched dropped""".split()  # noqa: SIM905
WRITES, APPENDS, DIRECT, INHERITED = 1, 2, 4, 8
MASK = 2**64 - 1


class Event(NamedTuple):
    kind: str
    process: int = 1
    thread: int = 1
    start: int = 0
    duration: int = 0
    values: tuple = (0, 0, 0, 0)
    text: str = ""


def blocks_of(path):
    data = Path(path).read_bytes()
    assert data.startswith(HEADER)
    at = len(HEADER)
    while at + 8 <= len(data):
        length, checksum = struct.unpack_from("<II", data, at)
        payload = data[at + 8 : at + 8 + length]
        if len(payload) < length:
            return
        assert zlib.crc32(payload) == checksum
        yield payload
        at += 8 + length


def take_number(stream):
    number = 0
    for place, byte in enumerate(stream):
        number |= (byte & 0x7F) << (7 * place)
        if byte < 0x80:
            return number
    raise EOFError


def events_in(payload):
    stream, latest, text = iter(payload), {}, b""
    for first in stream:
        numbers = latest.setdefault(first & 0x7F, [0] * 8)
        changed = next(stream)
        for field in range(8):
            if changed >> field & 1:
                zigzag = take_number(stream)
                numbers[field] = (numbers[field] + ((zigzag >> 1) ^ -(zigzag & 1))) & MASK
        if first & 0x80:
            text = text[: take_number(stream)] + bytes(next(stream) for _ in range(take_number(stream)))
        shown = text.decode(errors="replace") if first & 0x80 else ""
        yield Event(KINDS[first & 0x7F], *numbers[:4], tuple(numbers[4:]), shown)


def read(path):
    return [event for payload in blocks_of(path) for event in events_in(payload)]


def on_file(events, ending):
    """The events of each open of the files whose paths end so, the opens among them."""
    handles = {event.values[0] for event in events if event.kind == "open" and event.text.endswith(ending)} - {0}
    kinds = KINDS[KINDS.index("open") : KINDS.index("stat")]
    return [event for event in events if event.kind in kinds and event.values[0] in handles]


def number_bytes(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + number_bytes(number >> 7)


def block_of(events):
    payload, latest = b"", {}
    for event in events:
        numbers = [*event[1:5], *event.values, 0, 0, 0, 0][:8]
        payload += bytes([KINDS.index(event.kind) | (0x80 if event.text else 0), 0xFF])
        for number, before in zip(numbers, latest.get(event.kind, [0] * 8), strict=True):
            payload += number_bytes(2 * (number - before) if number >= before else 2 * (before - number) - 1)
        latest[event.kind] = numbers
        if event.text:
            payload += b"\0" + number_bytes(len(event.text.encode())) + event.text.encode()
    return struct.pack("<II", len(payload), zlib.crc32(payload)) + payload


def write(path, events):
    blocks = (block_of(events[first : first + 200]) for first in range(0, len(events), 200))
    Path(path).write_bytes(HEADER + b"".join(blocks))
