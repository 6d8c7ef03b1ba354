"""Reads the file of readings in place. `records write` makes the module `readings`."""

import os
import sys

import numpy
from readings import Header, Reading, Reading_FINGERPRINT


def load(path: str) -> numpy.ndarray:
    headers = numpy.fromfile(path, Header, count=1)
    if len(headers) == 0 or headers[0]["magic"].tobytes() != b"READINGS":
        raise ValueError("it is not a file of readings")
    if int(headers[0]["fingerprint"]) != Reading_FINGERPRINT:
        raise ValueError("it was written with another layout")
    count = int(headers[0]["count"])
    if os.path.getsize(path) < Header.itemsize + count * Reading.itemsize:
        raise ValueError("it is cut short")
    return numpy.ndarray(count, Reading, numpy.memmap(path, mode="r"), Header.itemsize)


def main(path: str) -> None:
    try:
        readings = load(path)
    except (OSError, ValueError) as error:
        sys.exit(f"{path}: {error}")
    line = f"{len(readings)} readings, of which {numpy.count_nonzero(readings['fault'])} failed"
    if len(readings):
        hottest = readings[readings["celsius"].argmax()]
        line += f"; the hottest is {hottest['sensor'].decode()} at {hottest['celsius']:.1f}"
    print(line)


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit("usage: read.py FILE")
