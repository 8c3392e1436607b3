"""Point a page's links and images at files inside the site."""

import hashlib
import mimetypes
import os
import re
import urllib.parse
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from bs4 import BeautifulSoup, Tag

URL_ATTRIBUTES = {"a": "href", "img": "src", "video": "src", "audio": "src", "source": "src"}
EXTERNAL_IMAGE_DIRECTORY = "_images"


@dataclass
class LinkResolver:
    """Rewrites URLs, and collects the files that they need. `root` is the source directory."""

    root: Path
    notebooks: list[Path]  # Grows when a page links to another notebook below `root`.
    files: dict[PurePosixPath, Path] = field(default_factory=dict)  # By path in the site.
    warnings: list[str] = field(default_factory=list)

    def get_page_path(self, notebook: Path) -> PurePosixPath:
        return PurePosixPath(notebook.relative_to(self.root).with_suffix(".html").as_posix())

    def rewrite_urls(self, page: BeautifulSoup, notebook: Path) -> None:
        for element in page.find_all(list(URL_ATTRIBUTES)):
            attribute = URL_ATTRIBUTES[element.name]
            if element.has_attr(attribute):
                element[attribute] = self._rewrite_url(str(element[attribute]), element, notebook)

    def _rewrite_url(self, url: str, element: Tag, notebook: Path) -> str:
        parts = urllib.parse.urlsplit(url)
        if parts.netloc and element.name != "a":
            self.warnings.append(f"{notebook.name}: {url} needs a network.")
        if parts.scheme or parts.netloc or not parts.path:
            return url
        path = Path(os.path.normpath(notebook.parent / urllib.parse.unquote(parts.path)))
        if not path.is_file():
            self.warnings.append(f"{notebook.name}: the file {parts.path} does not exist.")
            return url
        if (site_path := self._add_file(path)) is None:
            self.warnings.append(f"{notebook.name}: {parts.path} is outside {self.root}.")
            return url
        fragment = f"#{parts.fragment}" if parts.fragment else ""
        return format_relative_url(site_path, self.get_page_path(notebook)) + fragment

    def _add_file(self, path: Path) -> PurePosixPath | None:
        """Return the path in the site. Of the files outside `root`, only images are published."""
        if path.is_relative_to(self.root):
            if path.suffix == ".ipynb":
                if path not in self.notebooks:
                    self.notebooks.append(path)
                return self.get_page_path(path)
            site_path = PurePosixPath(path.relative_to(self.root).as_posix())
        elif (mimetypes.guess_type(path.name)[0] or "").startswith("image/"):
            digest = hashlib.sha256(path.read_bytes()).hexdigest()[:12]
            site_path = PurePosixPath(EXTERNAL_IMAGE_DIRECTORY, f"{digest}{path.suffix}")
        else:
            return None
        self.files[site_path] = path
        return site_path


def format_relative_url(target: PurePosixPath, page: PurePosixPath) -> str:
    """Return the URL of `target` as seen from `page`. Both are paths in the site."""
    return urllib.parse.quote(str(target.relative_to(page.parent, walk_up=True)))


def add_heading_anchors(page: BeautifulSoup) -> None:
    """Give each heading the anchor that Jupyter gives it, and also the one that GitHub does."""
    for heading in page.find_all(re.compile("^h[1-6]$")):
        anchor = heading.get_text().strip().replace(" ", "-")
        heading.attrs.setdefault("id", anchor)
        if (slug := re.sub(r"[^\w-]", "", anchor).lower()) != anchor:
            heading.insert(0, page.new_tag("span", id=slug))
