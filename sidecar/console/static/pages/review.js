import { api, go, may } from "../api.js";
import { diff } from "../diff.js";
import { action, ask, badge, button, card, done, empty, field, form, h, header, memoryLink, row, soft, table, when } from "../ui.js";

const TITLES = { conflict: "Possible conflict", principle: "Proposed principle", skill: "Skill candidate", archive: "Archive this?", held: "Held for review" };
const NEXT_STATUS = { draft: ["enabled", "retired"], enabled: ["disabled", "retired"], disabled: ["enabled", "retired"], retired: ["draft"] };
const VERBS = { enabled: "Enable", disabled: "Disable", retired: "Retire", draft: "Back to draft" };

function proposal(item, guarded) {
  const decides = item.status === "open" && may(item.kind === "held" || (guarded && item.kind === "principle") ? "admin" : "write");
  const accept = (more) => api("accept", { id: item.id, ...more });
  const edit = () => {
    const fields = [item.data.name && field("Name", "name", item.data.name, { size: "full" }), field("Content", "content", item.data.content, { rows: 8, size: "full", required: true })];
    ask("Edit, then accept", fields, "Accept", (edits) => accept({ edits }).then(() => "Accepted."));
  };
  const side = (each, place) =>
    card(null, row(h("h3", memoryLink(each)), badge(place ? "newer" : "older")), h("p.text", each.content), decides && row(action("Keep this one", () => accept({ keep: each.uid }), "The other was superseded.")));
  const target = item.target;
  const body =
    item.kind === "conflict"
      ? h(".columns", item.memories.map(side))
      : [
          h("h3", item.data.name || item.data.title || target?.title),
          item.data.status && item.kind === "held" && h("p", "New status: ", badge(item.data.status)),
          target ? diff(target.content, item.data.content ?? target.content) : h("p.text", item.data.content),
          item.memories.map((each) => h("p", memoryLink(each))),
        ];
  const controls = [
    item.kind !== "conflict" && action("Accept", accept, "Accepted.", "primary"),
    item.data?.content && button("Edit", edit),
    action(item.kind === "conflict" ? "Both are right" : "Reject", () => api("reject", { id: item.id }), "It will not be proposed again."),
  ];
  return card(TITLES[item.kind], soft(`${when(item.created_at)} · ${item.reason}`), body, decides && row(controls));
}

export async function review({ kind = "", status = "open" }) {
  // A kind at a time, so that many stale memories cannot bury one conflict.
  const kinds = kind ? [kind] : ["held", "conflict", "principle", "skill", "archive"];
  const [policy, ...groups] = await Promise.all([api("get_policy"), ...kinds.map((each) => api("list_proposals", { kind: each, status }))]);
  const [found, stale] = [true, false].map((weighty) => groups.flat().filter((item) => (item.kind !== "archive") === weighty));
  const edits = found.filter((item) => item.kind === "held" && item.sources.length);
  await Promise.all(edits.map(async (item) => (item.target = { ...item.memories[0], ...(item.data.visibility === "shared" ? {} : await api("get", { id: item.sources[0], history: true })) })));
  const verdicts = (item) => [action("Archive", () => api("accept", { id: item.id }), "Archived."), action("Keep", () => api("reject", { id: item.id }), "It stays.")];
  const columns = { Memory: (item) => memoryLink(item.memories[0]), "": (item) => status === "open" && may("write") && row(verdicts(item)) };
  const fields = [field("Kind", "kind", kind, { options: ["", ...Object.keys(TITLES)] }), field("Status", "status", status, { options: ["open", "accepted", "rejected"] })];
  return [
    header("Review inbox", "What background work proposes, and what policy holds back. The latest 50 of each kind."),
    card(null, form(fields, "Apply", (values) => go("review", values))),
    found.map((item) => proposal(item, policy.require_review)),
    stale.length > 0 && card("Not used for a long time", table(columns, stale)),
    found.length + stale.length === 0 && card(null, empty("Nothing waits for a decision.")),
  ];
}

export async function skills() {
  const listed = await api("recall", { type: "skills", limit: 100 });
  const found = await Promise.all(listed.map((skill) => api("get", { id: skill.uid })));
  const change = (skill, status) =>
    button(VERBS[status], async () => {
      const reply = await api("update", { id: skill.uid, data: { status } });
      done(reply.review ? "The change waits for an admin's review." : `The skill is now ${status}.`);
    });
  const columns = {
    Skill: (skill) => [memoryLink(skill), skill.trigger && soft(skill.trigger)],
    Status: (skill) => badge(skill.status, skill.status === "enabled" && "good"),
    Feedback: (skill) => Object.entries(skill.feedback).filter(([, count]) => count).map(([name, count]) => `${count} ${name}`).join(", ") || "none",
    Advice: (skill) => skill.recommendation,
    "": (skill) => may("write") && row(NEXT_STATUS[skill.status].map((status) => change(skill, status))),
  };
  return [header("Skills", "Only an enabled skill is given to agents."), card(null, table(columns, found, "No skill yet. Digests propose candidates in the review inbox."))];
}
