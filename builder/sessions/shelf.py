"""The flows and templates of the home page, and the node types of the palette."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from urllib.parse import quote

from ...runtime.flow.document import read_flow
from ...runtime.flow.errors import Refused
from ...runtime.flow.node import Catalog
from ...runtime.flow.values import as_text
from ...runtime.project import Project
from ...runtime.runs.library import FlowFile
from ..editing.scene import Look, look_of
from ..editing.widgets import label_of
from .dialogs import Dialog, warning
from .draft import document_of, draft_path

IMPORT_URL, DOWNLOAD_URL = "/studio/import", "/studio/download"
PAGE = 60
_MOST_ICONS = 6


@dataclass(frozen=True)
class FlowCard:
    id: str
    url: str
    name: str
    description: str
    looks: list[Look]
    note: str
    problem: str = ""
    has_draft: bool = False
    needs_model: bool = False


@dataclass(frozen=True)
class PaletteGroup:
    label: str
    looks: list[Look]


def editor_url(flow_id: str) -> str:
    return f"/flows/{quote(flow_id, safe='')}"


def flow_card(project: Project, file: FlowFile) -> FlowCard:
    try:
        flow, _ = read_flow(document_of(file), project.catalog)
    except Refused as refused:
        return FlowCard(file.id, "", file.path.name, "", [], "Cannot be opened", str(refused))
    kinds = dict.fromkeys(spec.kind for spec in flow.nodes.values())
    marks = (mark for kind in kinds if kind for mark in kind.settings().values())
    return FlowCard(
        file.id,
        editor_url(file.id),
        as_text(flow.fields.name or file.id),
        flow.fields.description or "",
        [look_of(kind) for kind in kinds][:_MOST_ICONS],
        f"{len(flow.nodes):,} {'node' if len(flow.nodes) == 1 else 'nodes'}",
        has_draft=draft_path(project, file.id).exists(),
        needs_model=any(mark.widget == "model" for mark in marks),
    )


def flow_cards(project: Project) -> list[FlowCard]:
    return [flow_card(project, file) for file in project.library.files()]


def matching(cards: list[FlowCard], query: str) -> list[FlowCard]:
    def text(card: FlowCard) -> str:
        kinds = (look.label for look in card.looks)
        return " ".join([card.id, card.name, card.description, *kinds]).casefold()

    return [card for card in cards if all(word in text(card) for word in query.casefold().split())]


def callers_of(project: Project, flow_id: str) -> list[FlowFile]:
    callers: list[FlowFile] = []
    for file in project.library.files():
        with suppress(Refused):
            specs = read_flow(document_of(file), project.catalog)[0].nodes.values()
            if any(called == flow_id for spec in specs for _, called in spec.sub_flows()):
                callers.append(file)
    return callers


def deletion(project: Project, flow_id: str) -> Dialog:
    name = flow_card(project, project.library.find(flow_id)).name
    callers = [file.id for file in callers_of(project, flow_id)]
    broken = f" These flows call it, and will fail: {', '.join(callers)}." if callers else ""
    about = f"Its unsaved changes go too. Its runs and memory stay.{broken}"
    return warning(f"Delete {name}?", "delete", flow_id, about)


def palette(catalog: Catalog, query: str) -> list[PaletteGroup]:
    looks = sorted(map(look_of, catalog.values()), key=lambda look: (look.group, look.label))
    words = query.lower().split()
    found = (x for x in looks if all(w in f"{x.type} {x.group} {x.help}".lower() for w in words))
    return [PaletteGroup(label_of(g), list(some)) for g, some in groupby(found, lambda x: x.group)]
