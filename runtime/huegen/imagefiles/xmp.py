"""Keeping the part of an XMP packet that is still true of a recoloured picture."""

import re
from typing import Any
from xml.dom import minidom
from xml.parsers.expat import ExpatError

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_SYNTAX = (_RDF, "http://www.w3.org/2000/xmlns/")
_WRAPPER = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>{}<?xpacket end="w"?>'
_ADOBE, _IPTC = "http://ns.adobe.com", "http://iptc.org/std"
# For each namespace, a pattern of the properties to keep.
_PUBLIC = {
    "http://purl.org/dc/elements/1.1/": "(?!format|coverage).*",
    "http://creativecommons.org/ns#": ".*",
    "http://ns.useplus.org/ldf/xmp/1.0/": ".*",
    "http://ns.google.com/photos/1.0/panorama/": ".*",
    f"{_ADOBE}/xap/1.0/": "CreateDate|CreatorTool|Label|Rating",
    f"{_ADOBE}/xap/1.0/rights/": ".*",
    f"{_ADOBE}/photoshop/1.0/": "Authors.*|Caption.*|Credit|DateCreated|Headline|Instructions|Source",
    f"{_ADOBE}/lightroom/1.0/": "hierarchicalSubject",
    f"{_ADOBE}/tiff/1.0/": "Artist|Copyright|Make|Model",
    f"{_ADOBE}/exif/1.0/aux/": "Lens|LensInfo",
    f"{_IPTC}/Iptc4xmpCore/1.0/xmlns/": "CreatorContactInfo|.*Accessibility",
    f"{_IPTC}/Iptc4xmpExt/2008-02-29/": "DigitalSourceType",
}
_PRIVATE = {
    f"{_ADOBE}/exif/1.0/": "GPS.*",
    f"{_ADOBE}/exif/1.0/aux/": ".*SerialNumber|OwnerName",
    f"{_ADOBE}/photoshop/1.0/": "City|State|Country",
    f"{_IPTC}/Iptc4xmpCore/1.0/xmlns/": "Location|CountryCode",
    f"{_IPTC}/Iptc4xmpExt/2008-02-29/": "Location.*",
    "http://cipa.jp/exif/1.0/": ".*SerialNumber",
    "http://www.dji.com/drone-dji/1.0/": ".*",
}


def filtered(packet: bytes, keep_private: bool) -> bytes | None:
    """None if nothing is left, or if the packet is not sound XML."""
    tables = [_PUBLIC, _PRIVATE] if keep_private else [_PUBLIC]

    def is_kept(node: Any) -> bool:
        patterns = (table.get(node.namespaceURI, "") for table in tables)
        return any(re.fullmatch(pattern, node.localName or "?") for pattern in patterns)

    text, kept = packet.rstrip(b"\0 \r\n").decode("utf-8-sig", "replace"), 0
    if "<!DOCTYPE" in text:  # XMP has none, and its entities could expand without bound
        return None
    try:
        document: Any = minidom.parseString(text)
        root = document.getElementsByTagNameNS(_RDF, "RDF")[0]
        for description in (node for node in root.childNodes if node.attributes is not None):
            for attribute in list(description.attributes.values()):
                if attribute.namespaceURI not in _SYNTAX and not is_kept(attribute):
                    description.removeAttributeNode(attribute)
            description.childNodes[:] = filter(is_kept, description.childNodes)
            kept += len(description.childNodes) + sum(map(is_kept, description.attributes.values()))
        return _WRAPPER.format(document.documentElement.toxml()).encode() if kept else None
    except (ExpatError, IndexError, RecursionError):
        return None
