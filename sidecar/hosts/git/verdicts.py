"""Decides whether the work that a memory was learned on is merged, dropped or still unmerged.

A memory's commit is usually only where its branch began. So what is followed is the branch's *work*: its latest commit
of its own. One clone of the memory's owner *holds* the memory. It reports the work, and only it can say that the branch
is gone or is back. Any clone can say that the work is merged, which is final. So clones never contradict each other.
"""

import re
from functools import cache

from sidecar.client.home import Json
from sidecar.hosts.git import fingerprints
from sidecar.hosts.git.clone import Clone
from sidecar.hosts.git.reflog import Branch

_MOST_HEADS = 50


class Judge:
    def __init__(self, clone: Clone, clone_id: str, state: Json, clock_ahead: float, mains: list[Json]) -> None:
        """`state` is the server's reply, and `mains` is where earlier syncs found the default branch, and when."""
        self._clone, self._git, self._id = clone, clone.git, clone_id
        self._clock_ahead, self._mains = clock_ahead, mains
        self.work: dict[str, Json] = {each["tip"]: each for each in state["work"]}
        self._is_in = cache(lambda tip, head: fingerprints.is_in(self._git, self._fingerprint(tip), head))

    def verdict(self, memory: Json) -> Json | None:
        """What to tell the server about a memory, if there is anything new."""
        memory = memory | {"commit": self._in_full(memory["commit"] or "")}
        if memory["branch"] == self._clone.default and (not memory["commit"] or self._git.has(memory["commit"])):
            return self._news(memory, "merged")
        branch = self._branch_of(memory)
        tip = (self._work_on(branch, memory) if branch else None) or memory["tip"]
        is_holder = memory["clone"] == self._id
        # The clone in which the owner carries on the work takes over.
        holds = is_holder or bool(memory["mine"] and branch and (not memory["clone"] or tip in branch.made_here))
        if not holds:  # until a commit ties them together, this clone's branch may only share the name
            branch, tip = branch if memory["tip"] else None, memory["tip"]
        # Learned on a branch that was merged already. It may be about the next piece of work, so wait for that.
        is_late = bool(tip) and tip == memory["commit"] and self._was_merged_before(tip, memory)
        if is_late:
            tip = None
        if any(self._is_in(each, self._clone.main) for each in self._candidates(memory, branch, tip)):
            return self._news(memory, "merged")
        if not holds:
            return None
        # A merge that is not pushed may be a trial. Deleting the branch afterwards shows that it is meant.
        if tip and branch and not branch.exists and self._is_in(tip, self._clone.local_main):
            return self._news(memory, "merged")
        status = "unmerged" if self._survives(memory, branch, tip) else "merged" if is_late else "dropped"
        if is_holder and (status, tip) == (memory["status"], memory["tip"]):
            return None
        if tip:
            self._fingerprint(tip)
        return self._news(memory, status) | {"clone": self._id, "tip": tip}

    def _in_full(self, commit: str) -> str | None:
        """A caller may have stored an abbreviation, or any text at all, which must not reach git as an option."""
        if not re.fullmatch("[0-9a-f]{7,64}", commit):
            return None
        return self._git.resolve(commit) or commit

    def _news(self, memory: Json, status: str) -> Json:
        return {"uid": memory["uid"], "branch": memory["branch"], "status": status}

    def _fingerprint(self, tip: str) -> Json:
        if tip not in self.work:
            assert self._clone.main
            self.work[tip] = fingerprints.take(self._git, tip, self._clone.main)
        return self.work[tip]

    def _learned_at(self, memory: Json) -> float:
        """In seconds, by this machine's clock."""
        return float(memory["learned_at"] / 1000 + self._clock_ahead)

    def _branch_of(self, memory: Json) -> Branch | None:
        """The use of the branch's name in this clone that the memory belongs to."""
        if memory["status"] == "dropped" and not memory["tip"]:
            return None  # it had no commit by which to know it again
        named = [each for each in self._clone.branches if memory["branch"] in each.names]
        if memory["tip"]:
            return next((each for each in reversed(named) if self._had(each, memory["tip"])), None)
        earlier = [each for each in named if each.began <= self._learned_at(memory)]
        return next((each for each in reversed(earlier) if self._had(each, memory["commit"])), None)

    def _had(self, branch: Branch, commit: str | None) -> bool:
        if not commit or commit in branch.heads:
            return True
        return not branch.began and self._git.contains(branch.heads[-1], commit)  # its log is off, or has expired

    def _heads_since(self, branch: Branch, commit: str | None) -> list[str]:
        start = branch.heads.index(commit) if commit in branch.heads else 0
        return branch.heads[start:][-_MOST_HEADS:]

    def _work_on(self, branch: Branch, memory: Json) -> str | None:
        """The branch's latest commit, apart from those that it only took from the branch that it started from."""
        clone, git = self._clone, self._git
        for head in filter(git.has, reversed(self._heads_since(branch, memory["tip"] or memory["commit"]))):
            if head in branch.made_here:
                return head
            is_start = branch.began and head == branch.heads[0] and head not in clone.pushed(branch.names)
            if not (is_start or git.contains(clone.main, head) or git.contains(clone.local_main, head)):
                return head
        return None

    def _was_merged_before(self, tip: str, memory: Json) -> bool:
        earlier = [each["commit"] for each in self._mains if each["at"] < memory["learned_at"]]
        if not (earlier and self._git.has(earlier[-1]) and self._git.has(tip)):
            return False
        return self._is_in(tip, earlier[-1])

    def _candidates(self, memory: Json, branch: Branch | None, tip: str | None) -> list[str]:
        """The commits whose arrival on the default branch means that the memory's work is merged."""
        git, main, commit = self._git, self._clone.main, memory["commit"]
        found = [tip] if tip else []
        if branch:  # after its merge, a branch may have had more commits, or have merged the default branch back
            made = [each for each in self._heads_since(branch, commit) if each in branch.made_here and git.has(each)]
            pushed = self._clone.pushed(branch.names)
            found += [each for each in made[-1:] if each != commit or not self._was_merged_before(each, memory)]
            found += [each for each in made if each != commit and (each in pushed or git.contains(main, each))]
        # Commits that the holder has not reported, such as a teammate's, are known only by the branch's name.
        has_ended = memory["status"] == "dropped" or (branch and not branch.exists)
        if (start := tip or commit) and git.has(start) and (tip or not has_ended):
            merged = self._merged_as(memory["branch"], start)
            for each in [*self._clone.pushed({memory["branch"]}), *self._clone.fetched(memory["branch"]), *merged]:
                if each == start:  # learned after the branch's last commit, unless that is only where it began
                    is_new = not memory["clone"] and (each in merged or not git.contains(main, each))
                else:
                    is_new = git.time_of(each) >= int(self._learned_at(memory))
                is_known = branch and each in branch.heads
                if is_new and not is_known and git.contains(each, start) and not self._was_merged_before(each, memory):
                    found.append(each)
        return found

    def _merged_as(self, name: str, since: str) -> list[str]:
        """The commits that were merged under this name, according to merge commits and to the reflog."""
        assert self._clone.main
        merges = self._git.lines("log", "--merges", "--format=%P%x09%s", self._clone.main, f"^{since}", "--")
        escaped = re.escape(name)
        subject = (
            rf"Merge (branch '{escaped}'(?! of )|remote-tracking branch '[^/]+/{escaped}'|.* from [^/ ]+/{escaped}$)"
        )
        named = [line.split()[1] for line in merges if re.match(subject, line.partition("\t")[2])]
        return [*named, *self._clone.fast_forwarded(name)]

    def _survives(self, memory: Json, branch: Branch | None, tip: str | None) -> bool:
        clone = self._clone
        if branch and branch.exists:
            return True
        if tip and (clone.reaches(tip) or self._is_in(tip, clone.local_main)):
            return True  # under another name, or merged and not yet pushed
        if any(tip in each.heads for each in clone.branches if each.exists and clone.default not in each.names):
            return True  # it was carried on under another name, and has been rebased there
        if memory["status"] == "dropped" and not tip:
            return False
        names = branch.names if branch else {memory["branch"]}
        if not branch and any(names & each.names for each in clone.branches if each.exists and not each.began):
            return True  # without its log, a branch that was rebased cannot be told from a new one
        pushed = clone.pushed(names)
        if branch and set(pushed) & set(branch.heads[1:]):
            return True
        # Someone may have rewritten the remote branch. But if the name is in use again, that is the new branch.
        return bool(pushed) and memory["status"] != "dropped" and not names & clone.local.keys()
