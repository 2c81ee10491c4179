"""Medians and ratios, as Markdown."""

from rig import Result

COLUMNS = {
    "rate": ("messages/s", "{:,.0f}"),
    "cpu": ("CPU a message", "{:,.1f} \u00b5s"),
    "memory": ("peak memory", "{:.1f} MiB"),
    "engine_cpu": ("engine CPU a document", "{:,.0f} \u00b5s"),
    "engine_bytes": ("bytes written a document", "{:,.0f}"),
}


def table(title: str, results: dict[str, Result], columns: str = "rate cpu memory") -> None:
    names = columns.split()
    print(f"\n### {title}\n\n| | " + " | ".join(COLUMNS[name][0] for name in names) + " |")
    print("|---|" + "--:|" * len(names))
    for label, result in results.items():
        values = ((COLUMNS[name][1], getattr(result, name)) for name in names)
        cells = (form.format(value) if value else "" for form, value in values)
        print(f"| {label} | " + " | ".join(cells) + " |")
    print(flush=True)


def target(what: str, value: float, least: float | None = None, most: float | None = None) -> None:
    met = value >= least if least is not None else value <= most
    goal = f"at least {least}" if least is not None else f"at most {most}"
    print(f"- {what}: {value:.2f} (target: {goal}; {'met' if met else 'missed'})", flush=True)
