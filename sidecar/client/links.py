"""The links that tie repositories to projects. A link is saved under the path of the repository's git folder."""

from typing import NamedTuple

from sidecar.client.home import Saved
from sidecar.files import same_path


class Links(NamedTuple):
    projects: dict[str, str]
    marks: dict[str, list[str]]  # see `Repo.marks`; a link that was saved without them goes by its path alone

    @classmethod
    def of(cls, saved: Saved) -> "Links":
        return cls(saved.get("links") or {}, saved.get("link_marks") or {})

    def saved(self) -> Saved:
        marks = {folder: marks for folder, marks in self.marks.items() if folder in self.projects}
        return {"links": self.projects, "link_marks": marks}

    def at(self, git_folder: str) -> str | None:
        """The project linked at this path, whichever repository is there now."""
        return self.projects.get(self._spelling(git_folder))

    def project(self, git_folder: str, marks: list[str]) -> str | None:
        """The linked project, unless another repository has taken the place of the one that was linked."""
        known = self.marks.get(self._spelling(git_folder))
        return self.at(git_folder) if not known or set(known) & set(marks) else None

    def without(self, git_folder: str) -> "Links":
        gone = self._spelling(git_folder)
        return self._replace(projects={folder: name for folder, name in self.projects.items() if folder != gone})

    def adding(self, git_folder: str, marks: list[str], project: str) -> "Links":
        return Links(self.without(git_folder).projects | {git_folder: project}, self.marks | {git_folder: marks})

    def _spelling(self, git_folder: str) -> str:
        if git_folder in self.projects:
            return git_folder
        return next((folder for folder in self.projects if same_path(folder, git_folder)), git_folder)


def covered_as(projects: list[str], remote_name: str | None) -> str | None:
    """The project that a remote's name stands for, if a key with these projects covers it."""
    return next((each for each in projects if each.lower() == remote_name), remote_name if "*" in projects else None)
