"""The whole speed benchmark, or the named parts of it. It needs the bench and train extras, and about half an hour."""

import argparse
import subprocess
import sys
from pathlib import Path

PARTS = ("features", "peers", "shares", "unitime", "chattime", "unist")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Each part is also a script, with more options.")
    parser.add_argument("--part", action="append", choices=PARTS)
    for part in parser.parse_args().part or PARTS:
        print(f"\n== {part}", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(f"speed_{part}.py")], check=True)


if __name__ == "__main__":
    main()
