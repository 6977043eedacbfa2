"""Rows of figures, as a Markdown table and as a chart."""

from dataclasses import dataclass
from html import escape


@dataclass(frozen=True)
class Row:
    """One figure of ours beside another from the same run. Less is better."""

    what: str
    unit: str
    ours: float
    beside: str
    theirs: float
    target: float | None = None
    """The highest ratio of ours to theirs that meets the goal."""
    charted: bool = False

    def cells(self) -> list[str]:
        ratio = f"{self.ours / self.theirs:.2f}x" if self.theirs else ""
        goal = ""
        if self.target is not None:
            met = "met" if self.ours <= self.target * self.theirs else "**missed**"
            goal = f"{self.target:.3g}x: {met}" if self.theirs else met
        return [self.what, self.amount(self.ours), self.beside, self.amount(self.theirs), ratio, goal]

    def amount(self, value: float) -> str:
        return f"{value:,.0f} {self.unit}".strip() if value >= 100 else f"{value:.3g} {self.unit}".strip()


def table(rows: list[Row]) -> str:
    lines = [["What", "Ours", "Beside", "Theirs", "Ratio", "Target, at most"], *(row.cells() for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


WIDTH, LABELS, LONGEST_BAR, PAIR_HEIGHT = 760, 220, 440, 74


def chart(rows: list[Row]) -> str:
    """A pair of bars for each charted row, each pair on its own scale."""
    charted = [row for row in rows if row.charted]
    height = PAIR_HEIGHT * len(charted) + 44
    shapes = [f'<rect width="{WIDTH}" height="{height}" fill="white"/>']
    for index, row in enumerate(charted):
        top = 26 + PAIR_HEIGHT * index
        shapes.append(f'<text x="16" y="{top}" font-weight="bold">{escape(row.what)}</text>')
        shapes += _bar(row, top + 8, "Odoo Firewall", row.ours, "#1f6feb")
        shapes += _bar(row, top + 30, row.beside, row.theirs, "#9aa4af")
    shapes.append(
        f'<text x="16" y="{height - 14}" fill="#57606a">Shorter is better. Each pair has its own scale.</text>'
    )
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif" '
    return "\n".join([opening + 'font-size="13" fill="#1f2328">', *shapes, "</svg>\n"])


def _bar(row: Row, top: int, label: str, value: float, colour: str) -> list[str]:
    length = round(LONGEST_BAR * value / max(row.ours, row.theirs))
    return [
        f'<text x="{LABELS - 8}" y="{top + 14}" text-anchor="end">{escape(label)}</text>',
        f'<rect x="{LABELS}" y="{top}" width="{length}" height="18" fill="{colour}"/>',
        f'<text x="{LABELS + length + 8}" y="{top + 14}">{escape(row.amount(value))}</text>',
    ]
