"""Install pip into the virtual environment that runs this, for a Python without ensurepip.

pip's wheel is fetched from the package index and checked against the hash below.
"""

import hashlib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import urlopen

WHEEL = "pip-25.2-py3-none-any.whl"
SHA256 = "6d67a2b4e7f14d8b31b8b52648866fa717f45a1eb70e83002f4331d07e953717"


def fetch(url: str) -> bytes:
    with urlopen(url, timeout=60) as response:
        return bytes(response.read())


def main() -> None:
    page = os.environ.get("PIP_INDEX_URL", "https://pypi.org/simple").rstrip("/") + "/pip/"
    try:
        link = re.search(rf'href="([^"#]*{re.escape(WHEEL)})[#"]', fetch(page).decode())
        data = fetch(urljoin(page, link[1])) if link else b""
    except (OSError, ValueError) as error:
        sys.exit(f"pip could not be fetched: {error}")
    if hashlib.sha256(data).hexdigest() != SHA256:
        sys.exit(f"the package index has no genuine {WHEEL}")
    with tempfile.TemporaryDirectory() as folder:
        wheel = Path(folder, WHEEL)
        wheel.write_bytes(data)
        install = ["install", "--quiet", "--no-index", "--disable-pip-version-check", str(wheel)]
        sys.exit(subprocess.call([sys.executable, str(wheel / "pip"), *install]))


if __name__ == "__main__":
    main()
