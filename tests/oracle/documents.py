"""Writes one model-written manual as Markdown and HTML, and has LibreOffice save it as DOCX and PDF."""

import subprocess
from pathlib import Path

from PIL import Image

FOLDER = Path(__file__).parents[1] / "fixtures/documents"
TITLE = "Orvane K2 kettle"
PARTS = [
    ["Part", "Code", "Price"],
    ["Lid", "K2-114", "9 euros"],
    ["Base", "", "24 euros"],
    ["Filter", "K2-130", "4 euros"],
]
ROOMS = ["kitchen", "garage", "workshop", "caravan", "studio", "canteen", "cabin", "library"]


def advice(room: str) -> str:
    return (
        f"In a {room}, stand the kettle on a firm and level surface, well away from the edge. Keep the cord "
        f"dry, and do not let it hang where someone in the {room} could pull it. Steam leaves the spout for "
        "some time after the water has boiled, so turn the spout away from walls and shelves. Unplug the "
        f"base whenever the {room} is left empty overnight, and wait until the body is cool before "
        "you move it."
    )


# Each section starts a page.
SECTIONS: dict[str, list[str | list[list[str]]]] = {
    "First use": [
        "The tank holds 1.7 litres. The kettle was designed by Inès Varga.",
        *map(advice, ROOMS[:4]),
    ],
    "Cleaning": ["Descale the kettle every three months with white vinegar.", *map(advice, ROOMS[4:])],
    "Spare parts": [PARTS, "The warranty lasts five years from the day of purchase."],
}


def main() -> None:
    markdown, html = [f"# {TITLE}"], [f'<meta charset="utf-8"><title>{TITLE}</title><h1>{TITLE}</h1>']
    for place, (heading, blocks) in enumerate(SECTIONS.items()):
        markdown.append(f"## {heading}")
        html.append(f'<h2 style="page-break-before: {"always" if place else "auto"}">{heading}</h2>')
        for block in blocks:
            if isinstance(block, str):
                markdown.append(block)
                html.append(f"<p>{block}</p>")
                continue
            rows = [f"| {' | '.join(row)} |" for row in block]
            markdown.append("\n".join([rows[0], "|---" * len(block[0]) + "|", *rows[1:]]))
            cells = ("".join(f"<td>{cell}</td>" for cell in row) for row in block)
            html.append(
                f'<table border="1" width="500">{"".join(f"<tr>{row}</tr>" for row in cells)}</table>'
            )
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / "manual.md").write_text("\n\n".join(markdown) + "\n")
    (FOLDER / "manual.html").write_text("\n".join(html) + "\n")
    convert = ["soffice", "--headless", "--convert-to"]
    subprocess.run([*convert, "docx", "--infilter=HTML (StarWriter)", "manual.html"], cwd=FOLDER, check=True)
    subprocess.run([*convert, "pdf", "manual.docx"], cwd=FOLDER, check=True)
    # A page as a picture, as a scanner saves it.
    subprocess.run(
        ["pdftoppm", "-singlefile", "-r", "40", "-png", "manual.pdf", "scan"], cwd=FOLDER, check=True
    )
    Image.open(FOLDER / "scan.png").save(FOLDER / "scan.pdf")
    (FOLDER / "scan.png").unlink()


if __name__ == "__main__":
    main()
