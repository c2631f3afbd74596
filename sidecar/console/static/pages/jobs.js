import { api, go, may, refresh } from "../api.js";
import { action, badge, button, card, digestText, done, empty, field, form, h, header, link, row, soft, table, when } from "../ui.js";

function schedule(policy) {
  if (!may("admin")) return soft(policy.schedule_enabled ? `Daily at ${policy.schedule_time}, ${policy.schedule_zone}.` : "Off.");
  const fields = [
    field("Run every day", "schedule_enabled", policy.schedule_enabled),
    field("At", "schedule_time", policy.schedule_time, { type: "time", required: true }),
    field("Time zone", "schedule_zone", policy.schedule_zone, { required: true }),
    field("Days to catch up", "catch_up_days", policy.catch_up_days, { type: "number", min: 1, max: 90, required: true }),
  ];
  return form(fields, "Save schedule", (values) => api("set_policy", values).then(() => done("The schedule is saved.")));
}

export async function jobs({ type = "day" }) {
  const [digests, queue, policy] = await Promise.all([api("recall", { type: "summaries", filters: { type }, limit: 30 }), api("list_jobs"), api("get_policy")]);
  digests.sort((a, b) => b.period.localeCompare(a.period));
  const columns = {
    Job: (job) => job.kind,
    Queued: (job) => when(job.created_at),
    Status: (job) => badge(job.status, { done: "good", failed: "bad" }[job.status]),
    Outcome: (job) => job.error || job.result?.summary || job.result?.skipped || job.result?.method || "",
    "": (job) => may("write") && job.status === "failed" && action("Retry", () => api("retry_job", { id: job.id }), "Queued again."),
  };
  const run = form(field("Date", "date", new Date().toISOString().slice(0, 10), { type: "date", required: true }), "Run digest", async ({ date }) => {
    await api("start_job", { kind: "digest", date });
    done("The digest is queued.");
  });
  const digest = (each, place) =>
    h("details", { open: place === 0 }, h("summary", h("strong", each.period), " ", badge(each.metadata?.method || "stored by a caller")), h(".stack", digestText(each.content), h("p", link("Open with its sources", "memory", { id: each.uid }))));
  const picker = field("Period", "type", type, { options: ["day", "week", "month", "session", "profile"] });
  picker.onchange = (event) => go("jobs", { type: event.target.value });
  return [
    header("Digests and jobs"),
    h(".columns", card("Schedule", schedule(policy)), may("write") && card("Run one now", run, row(action("Consolidate", () => api("start_job", { kind: "consolidate" }), "Consolidation is queued.")))),
    card("Digests", row(picker), digests.length ? digests.map(digest) : empty("None yet. Run one, or wait for the schedule.")),
    card(null, h(".row.spread", h("h2", "Jobs"), button("Refresh", refresh)), table(columns, queue.filter((job) => job.kind !== "embed" || job.error), "No job has run yet.")),
  ];
}
