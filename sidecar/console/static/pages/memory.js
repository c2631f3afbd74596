import { api, changed, go, may, me } from "../api.js";
import { diff } from "../diff.js";
import { ask, badge, button, card, dateOf, facts, field, h, header, link, row, soft, titleOf, when } from "../ui.js";
import { hitAsRecord, lifecycleButtons, list } from "./memories.js";

const LINKED = 10;
const COMPARED = ["title", "name", "type", "tags", "importance", "visibility", "status", "value", "trigger", "lifecycle"];

export function history(versions) {
  return versions
    .map((version, place) => {
      const before = versions[place - 1];
      const differing = before ? COMPARED.filter((name) => JSON.stringify(before[name]) !== JSON.stringify(version[name])) : [];
      const span = `held from ${when(version.holds_from)}${version.holds_until ? ` to ${when(version.holds_until)}` : ""}`;
      return h(
        ".item",
        h(
          "div",
          h("h3", `Version ${version.version}`),
          soft(`${when(version.recorded_at)} · ${version.by.agent || version.by.owner} · key ${version.by.key} · ${span}`),
          differing.map((name) => h("p", `${name}: `, h("del", JSON.stringify(before[name])), " ", h("ins", JSON.stringify(version[name])))),
          before?.content !== version.content && diff(before?.content ?? version.content, version.content),
        ),
      );
    })
    .reverse();
}

function edit(record) {
  const fields = [
    "title" in record && field("Title", "title", record.title, { size: "full" }),
    "name" in record && field("Name", "name", record.name, { size: "full" }),
    "trigger" in record && field("When to use it", "trigger", record.trigger, { size: "full" }),
    field("Content", "content", record.content, { rows: 10, size: "full" }),
    field("Tags, with commas", "tags", record.tags.join(", "), { size: "wide" }),
    field("Importance", "importance", record.importance, { type: "number", min: 0, max: 1, step: "any", required: true }),
  ];
  ask("Edit memory", fields, "Save", async (values) => {
    const edited = { ...values, tags: values.tags.split(",").map((tag) => tag.trim()).filter(Boolean) };
    const data = changed(edited, record);
    if (!Object.keys(data).length) return "Nothing was changed.";
    const reply = await api("update", { id: record.uid, data: { ...data, expected_version: record.version } });
    return reply.review ? "The edit waits for an admin's review." : "Saved.";
  });
}

// Those that this key cannot see are left out.
async function visible(uids) {
  const replies = await Promise.allSettled(uids.slice(0, LINKED).map((id) => api("get", { id })));
  return replies.flatMap((reply) => (reply.status === "fulfilled" ? [reply.value] : []));
}

export async function memory(params) {
  const record = await api("get", { id: params.id, history: true, private: Boolean(params.private) });
  const [sources, citing, hits] = await Promise.all([
    visible(record.sources),
    visible([...record.cited_by, ...(record.mentioned_by ?? [])]),
    api("search", { query: `${titleOf(record)} ${record.content}`.slice(0, 300).replaceAll('"', " "), limit: 6 }),
  ]);
  const about = facts({
    Id: record.id,
    Date: when(dateOf(record)),
    Agent: record.agent,
    Owner: record.owner,
    Session: record.session && (may("admin") || record.owner === me.owner ? link(record.session, "session", { id: record.session }) : record.session),
    Origin: record.origin,
    Visibility: record.visibility,
    Importance: record.importance,
    Tags: record.tags.join(", "),
    Files: record.files.map((file) => file.path ?? file).join(", "),
    Expires: record.expires_at && when(record.expires_at),
    "Replaced by": record.superseded_by && link("a newer memory", "memory", { id: record.superseded_by }),
    Metadata: JSON.stringify(record.metadata) !== "{}" && h("code", JSON.stringify(record.metadata)),
  });
  const active = record.lifecycle === "active";
  const changes = [may("write") && active && button("Edit", () => edit(record), "primary"), ...lifecycleButtons(() => [record.uid], record.lifecycle, () => go("memories"))];
  // Of another's private memory, only the purge.
  const controls = params.private && record.visibility !== "shared" ? changes.slice(-1) : changes;
  const count = (title, uids) => (uids.length > LINKED ? `${title} (${LINKED} of ${uids.length})` : title);
  return [
    header(titleOf(record)),
    h(".row.spread", row(badge(record.kind), record.type && badge(record.type), badge(record.lifecycle, active ? "good" : "bad")), row(controls)),
    card(null, h("p.text", record.content)),
    h(
      ".columns",
      h(".stack", card("Details", about), card("History", history(record.versions))),
      h(
        ".stack",
        card(count("Sources", record.sources), list(sources, "It cites nothing that this key can see.")),
        citing.length > 0 && card("Cited or mentioned by", list(citing)),
        card("Related", list(hits.filter((hit) => hit.uid !== record.uid).map(hitAsRecord), "Nothing like it was found.")),
      ),
    ),
  ];
}
