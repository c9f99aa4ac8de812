"""MkDocs hooks: add the pages from the repository root, generate the references, and render formulas."""

import re
from collections.abc import Iterator
from pathlib import Path

import click
from latex2mathml.converter import convert
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

import gensim_lexicon
from gensim_lexicon.cli import commands

ROOT = Path(__file__).parent.parent
ROOT_PAGES = {"README.md": "index.md", "CHANGELOG.md": "changelog.md", "LICENSE": "LICENSE.txt"}
FORMULA = re.compile(r"^```math\n(.*?)^```", re.MULTILINE | re.DOTALL)
HELP_WIDTH = 110


def on_files(files: Files, config: MkDocsConfig) -> None:
    for source, name in ROOT_PAGES.items():
        files.append(File.generated(config, name, content=(ROOT / source).read_text(encoding="utf-8")))


def iter_command_sections(context: click.Context) -> Iterator[str]:
    """Yield a Markdown section with the help text of each command under `context`."""
    if isinstance(context.command, click.Group):
        for name, command in sorted(context.command.commands.items()):
            yield from iter_command_sections(click.Context(command, context, name))
    else:
        title = context.command_path.removeprefix(f"{commands.name} ")
        yield f"### {title}\n\n```text\n{context.get_help()}\n```"


def on_page_markdown(markdown: str, **_: object) -> str:
    root_context = click.Context(commands, info_name=commands.name, terminal_width=HELP_WIDTH)
    references = {
        "api": (f"::: gensim_lexicon.{name}" for name in [*gensim_lexicon.__all__, "sklearn"]),
        "commands": iter_command_sections(root_context),
    }
    markdown = re.sub(r"<!-- generated: (\w+) -->", lambda match: "\n\n".join(references[match[1]]), markdown)
    markdown = FORMULA.sub(lambda match: f"<div>{convert(match[1], display='block')}</div>", markdown)
    # On the site, the repository root and docs/ are one directory.
    markdown = markdown.replace("](docs/", "](")
    for source, name in ROOT_PAGES.items():
        markdown = re.sub(rf"\]\((\.\./)?{source}", f"]({name}", markdown)
    return markdown


def on_page_content(html: str, **_: object) -> str:
    """Remove the Sphinx roles of docstrings, which IDEs understand and Markdown does not."""
    return re.sub(r":(class|func|meth|mod|attr):(?=<code>)", "", html)
