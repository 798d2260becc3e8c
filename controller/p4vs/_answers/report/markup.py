"""Builds HTML as a tree, so that a string is always text and never markup."""

from xml.etree.ElementTree import Element, tostring

from p4vs._flow.words import printable


def tag(name_and_classes: str, *children: Element | str, **attributes: object) -> Element:
    """As in `tag("p.quiet", "Some text")`. An underscore in an attribute's name is a hyphen."""
    name, *classes = name_and_classes.split(".")
    element = Element(name, {key.replace("_", "-"): printable(str(value)) for key, value in attributes.items()})
    if classes:
        element.set("class", " ".join(classes))
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + printable(child)
        else:
            element.text = (element.text or "") + printable(child)
    return element


def document(title: str, style_sheet: str, *body: Element) -> str:
    style = Element("style")
    style.text = style_sheet
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content="default-src 'none'; style-src 'unsafe-inline'"),
        tag("title", title),
        style,
    )
    return f"<!DOCTYPE html>\n{tostring(tag('html', head, tag('body', *body), lang='en'), 'unicode', method='html')}\n"
