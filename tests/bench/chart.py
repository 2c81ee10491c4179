"""The bar chart of docs/performance.md, as SVG."""

from statistics import median

from rig import Result

PANEL, ROW, LABELS, BAR = 250, 28, 70, 170


def _panel(left: int, title: str, rounds: dict[str, list[float]], form: str) -> list[str]:
    """A bar is the median, and its line runs from the lowest round to the highest."""
    shapes = [f'<text x="{left}" y="22" font-weight="bold">{title}</text>']
    scale = BAR / max(map(max, rounds.values()))
    for row, (name, values) in enumerate(rounds.items()):
        top, value = 36 + row * ROW, median(values)
        least, width, most = (scale * each for each in (min(values), value, max(values)))
        colour = "#d9480f" if name == "bulkhop" else "#adb5bd"
        shapes += [
            f'<rect x="{left}" y="{top}" width="{width:.0f}" height="20" fill="{colour}"/>',
            f'<path d="M{left + least:.0f} {top + 10}H{left + most:.0f}" stroke="black"/>',
            f'<text x="{left + most + 6:.0f}" y="{top + 15}">{value:{form}}</text>',
        ]
    return shapes


def draw(results: dict[str, Result]) -> str:
    panels = [("Messages a second", "rate", ",.0f"), ("CPU a message, \u00b5s", "cpu", ".1f"),
              ("Peak memory, MiB", "memory", ".0f")]
    width, height = LABELS + PANEL * len(panels), 44 + ROW * len(results)
    shapes = [f'<rect width="{width}" height="{height}" fill="white"/>']
    shapes += [f'<text x="8" y="{51 + at * ROW}">{name}</text>' for at, name in enumerate(results)]
    for column, (title, field, form) in enumerate(panels):
        values = {name: [getattr(each, field) for each in result.rounds]
                  for name, result in results.items()}
        shapes += _panel(LABELS + column * PANEL, title, values, form)
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="13">', *shapes, "</svg>\n",
    ])
