"""A clone's refs at one moment, and which of its branches is the default."""

from functools import cached_property

from sidecar.client.repository import Repo
from sidecar.hosts.git import reflog
from sidecar.hosts.git.program import Git


class Clone:
    def __init__(self, repo: Repo, known_default: str | None) -> None:
        """`known_default` is the default branch that a teammate's clone reported."""
        self.repo, self.git = repo, Git(repo.root)
        self.local: dict[str, str] = {}  # the commit of each branch
        self.remotes: dict[str, dict[str, str]] = {}  # the same, for each remote
        declared: dict[str, str] = {}
        listing = "--format=%(objectname) %(refname) %(symref)"
        for line in self.git.lines("for-each-ref", listing, "refs/heads", "refs/remotes"):
            commit, ref, target = line.split(" ")
            remote, _, name = ref.removeprefix("refs/remotes/").partition("/")
            if ref.startswith("refs/heads/"):
                self.local[ref.removeprefix("refs/heads/")] = commit
            elif name == "HEAD":
                declared[remote] = target.removeprefix(f"refs/remotes/{remote}/")
            else:
                self.remotes.setdefault(remote, {})[name] = commit
        self._remote = repo.remote
        published = self.remotes.get(self._remote or "", {})
        choices = (declared.get(self._remote or ""), known_default, "main", "master")
        self.default = next((name for name in choices if name in (published or self.local)), None)
        # A clone of one feature branch must not take it for the default, so only a repository's origin guesses.
        if not self.default and not known_default and not repo.was_cloned:
            first = reflog.first_branch(repo.common_dir) or repo.branch
            self.default = first if first in (published or self.local) else None
        self.local_main = self.local.get(self.default or "")
        # What the team has. Where there is a remote, a commit or merge counts once it is pushed.
        self.main = published.get(self.default or "") if published else self.local_main
        self.is_published = bool(published) or not self._remote

    @cached_property
    def branches(self) -> list[reflog.Branch]:
        return reflog.branches(self.repo.common_dir, self.local)

    def pushed(self, names: set[str]) -> list[str]:
        """The commits of the remote-tracking refs with these names."""
        return [refs[name] for refs in self.remotes.values() for name in names if name in refs]

    def fetched(self, name: str) -> list[str]:
        """Where someone else's branch of this name was when this clone last fetched it, or checked it out."""
        found = [commit for each, commit in self._last_fetched if each == name]
        found += [each.heads[0] for each in self.branches if each.names & self._spellings(name)]
        # A branch that only began at the default branch has no work to tell of.
        return [each for each in self._of_others(found) if not self.git.contains(self.main, each)]

    def fast_forwarded(self, name: str) -> list[str]:
        """The commits of someone else's branch of this name that the default branch was fast-forwarded to."""
        return self._of_others([commit for each, commit in self._fast_forwards if each in self._spellings(name)])

    @cached_property
    def _last_fetched(self) -> list[tuple[str, str]]:
        return reflog.last_fetched(self.repo.common_dir)

    @cached_property
    def _fast_forwards(self) -> list[tuple[str, str]]:
        return reflog.fast_forwards(self.repo.common_dir, self.default or "")

    def _spellings(self, name: str) -> set[str]:
        return {name, *(f"{remote}/{name}" for remote in self.remotes)}

    def _of_others(self, commits: list[str]) -> list[str]:
        return [
            each for each in commits if not any(each in own.made_here for own in self.branches) and self.git.has(each)
        ]

    def reaches(self, commit: str) -> bool:
        """Whether any branch, local or remote, contains the commit."""
        unreached = ("rev-list", "--max-count=1", commit, "--not", "--branches", "--remotes", "--")
        return self.git.has(commit) and not self.git.lines(*unreached)
