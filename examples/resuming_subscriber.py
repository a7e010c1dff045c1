"""Prints each of a host's events once and in order, through disconnects and restarts.

Its only state is the number of the last event printed, so a later run can be told to go on from there."""

import argparse
import sys

import berth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--after", type=int, metavar="SEQ", help="the last event seen (default: show all that is kept)")
    after = parser.parse_args().after
    client = berth.Client()
    try:
        for event in client.events(client.status().oldest - 1 if after is None else after):
            sys.stdout.write(f"{event.seq} {event.TOPIC} {getattr(event, 'job', '-')}\n")
            sys.stdout.flush()
    except berth.Refused as error:
        sys.exit(f"{error.code}: {error}")
    except berth.BerthError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
