"""The results as Markdown."""

from collections.abc import Iterable
from statistics import median

from benchmarks.contests import CONTESTS
from benchmarks.results import Results, Series
from benchmarks.targets import TARGETS, Target

LEGEND = (
    "Figures are medians, with the lowest and highest run in brackets; k/s is thousands of messages a "
    "second. The ratio is how many times better Blotter is than the best peer."
)


def markdown(results: Results) -> str:
    verdicts = (
        [target.name, target.work, *_judged(target, results.contests.get(target.contest, {}))]
        for target in TARGETS
        if target.name in results.targets
    )
    runs = (
        [contest, name, *_details(series, CONTESTS[contest].unit)]
        for contest, contenders in results.contests.items()
        for name, series in contenders.items()
    )
    sections = [
        _table(["#", "Work", "Blotter", "Peer", "Ratio", "Target", "Verdict"], verdicts),
        LEGEND,
        _table(["Contest", "Contender", "Figure", "Runs", "Peak MB", "Fault"], runs),
        "\n".join(f"- {name}: {value}" for name, value in results.about.items()),
    ]
    return "\n\n".join(sections)


def _judged(target: Target, contenders: dict[str, Series]) -> list[str]:
    sound = {name: series for name, series in contenders.items() if series.figures and not series.fault}
    peers = [name for name in target.peers if name in sound]
    missing = [name for name in (target.subject, *target.peers) if name not in sound]
    if target.subject in missing or (target.peers and not peers):
        return ["", "", "", target.goal.wording, f"not measured: {'; '.join(missing)}"]

    ours, unit = sound[target.subject], CONTESTS[target.contest].unit
    figure, shown = median(ours.figures), _spread(ours.figures, unit)
    if target.is_memory:
        figure = max(ours.peak_mb)
        shown = f"{figure:,.0f} MB"
    ratios = {name: median(sound[name].figures) / figure for name in peers}
    if unit == "k/s":
        ratios = {name: 1 / ratio for name, ratio in ratios.items()}
    best = min(ratios, key=ratios.__getitem__, default="")
    verdict = "met" if target.goal.is_met(figure, ratios.get(best, 1)) else "**missed**"
    return [
        shown,
        best and f"{best}: {_spread(sound[best].figures, unit)}",
        best and f"{ratios[best]:.2f}",
        target.goal.wording,
        verdict + (f", without {', '.join(missing)}" if missing else ""),
    ]


def _details(series: Series, unit: str) -> list[str]:
    if not series.figures:
        return ["", "0", "", series.fault or ""]
    peak = f"{max(series.peak_mb):,.0f}"
    return [_spread(series.figures, unit), str(len(series.figures)), peak, series.fault or "none"]


def _spread(figures: list[float], unit: str) -> str:
    middle = median(figures)
    style = ",.0f" if middle >= 100 else ".1f" if middle >= 10 else ".2f"
    return f"{middle:{style}} {unit} ({min(figures):{style}} to {max(figures):{style}})"


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)
