"""Times repost matching beside Splink, which is needed for this alone: `pip install splink`.

python scripts/benchmarks/splink_peer.py SHARED_FOLDER
"""

import runpy
import sys
import time
from pathlib import Path

from multimodal_avm.config import Config
from multimodal_avm.ingest import read_listings
from multimodal_avm.link import link_listings


def compare(shared: Path) -> list[dict]:
    """Both in this process. Splink's time leaves out reading the file and clustering; ours includes both."""
    folder = shared / "data" / "reposts" / "valencia"
    peer = runpy.run_path(str(shared / "peers" / "others.py"))["reposts"](folder)
    start = time.perf_counter()
    table = link_listings(read_listings(folder / "ads.csv"), None, None, Config()).table
    ours = time.perf_counter() - start
    job = f"dedup reposts/valencia ({len(table):,} ads)"
    return [{"job": job, "peer": "Splink", "peer_seconds": peer["seconds"], "our_seconds": ours}]


if __name__ == "__main__":
    print(*compare(Path(sys.argv[1])), sep="\n")
