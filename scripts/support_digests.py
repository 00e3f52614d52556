"""Store the digests of this checkout's support functions, so that later versions still recognise its ports.

Run it for each release: `python -m scripts.support_digests RELEASE`.
"""

import argparse
import json

from tileport.lint.support import RELEASED, current_digests


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", help="its version or commit")
    release = parser.parse_args().release
    stored, digests = json.loads(RELEASED.read_text(encoding="utf-8")), current_digests()
    if stored["releases"].setdefault(release, digests) != digests:
        parser.error(f"{release} is already stored, with other support functions")
    RELEASED.write_text(json.dumps(stored, indent=1, sort_keys=True) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
