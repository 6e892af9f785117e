"""The table of ratios to the peers."""

from pathlib import Path

from benchmarks import autogluon_peer, plain_stack_peer, splink_peer


def print_ratios(
    wanted: list[str], shared: Path, work: Path, models: Path, markets: list[str] | None, autogluon: Path
) -> None:
    comparisons = {
        "plain_stack": lambda: plain_stack_peer.compare(shared, work, models, markets),
        "splink": lambda: splink_peer.compare(shared),
        "autogluon": lambda: autogluon_peer.compare(shared, work, autogluon, markets),
    }
    print("| Job | Peer | Peer's s | Our s | Ratio | Our peak MB |\n|---|---|---|---|---|---|")
    for name in wanted:
        for row in comparisons[name]():
            theirs, ours = row["peer_seconds"], row["our_seconds"]
            figures = f"{theirs:.2f} | {ours:.2f} | {theirs / ours:.1f} | {row.get('our_megabytes', '')}"
            print(f"| {row['job']} | {row['peer']} | {figures} |", flush=True)
