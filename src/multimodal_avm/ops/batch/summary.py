"""What a run did, for the script that started it."""

from collections import Counter
from dataclasses import dataclass, field

from multimodal_avm.model.scope import STATUSES
from multimodal_avm.model.trained import Trained
from multimodal_avm.ops.batch.alarms import UNSEEN_PHOTOS, vanished, watched
from multimodal_avm.ops.batch.sources import Sources


@dataclass
class Summary:
    out: str
    model_version: str
    valued_at: str
    seconds: float = 0
    files: int = 0
    ads: int = 0
    statuses: dict[str, int] = field(default_factory=lambda: dict.fromkeys(STATUSES, 0))
    from_cache: int = 0
    lacking: dict[str, int] = field(default_factory=dict)
    unreadable_photos: int = 0  # ads that list photos, of which none can be read
    empty_files: list[str] = field(default_factory=list)
    unreadable_files: list[str] = field(default_factory=list)
    rollback: str | None = None
    alarms: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Tolerance:
    """What is to raise no alarm."""

    rejected: float | None = None  # a number of rows, or below 1 a share of them; any by default
    missing: tuple[str, ...] = ()

    def alarms(self, summary: Summary, signs: Counter[str], read: int, trained: Trained) -> list[str]:
        found = [said for name, said in vanished(signs, read, trained).items() if name not in self.missing]
        if not summary.ads:
            found.append(summary.empty_files[0] if summary.files == 1 and summary.empty_files else "there are no ads")
        rejected, most = summary.statuses["rejected"], self.rejected
        if most is not None and rejected > (most * summary.ads if most < 1 else most):
            found.append(f"{rejected:,} of {summary.ads:,} rows were rejected; {summary.out} gives the reasons")
        return [*found, *summary.unreadable_files, *filter(None, [summary.rollback])]


def note_inputs(summary: Summary, sources: Sources, signs: Counter[str], trained: Trained) -> None:
    summary.files, summary.empty_files, summary.unreadable_files = len(sources.files), sources.empty, sources.unreadable
    summary.lacking = {name: signs[name] for name, share in watched(trained).items() if share}
    summary.unreadable_photos = signs[UNSEEN_PHOTOS]
