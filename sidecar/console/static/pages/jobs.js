// Digests, and the queue of background work.

/** @import { Json, Page } from "../api.js" */
import { refresh } from "../api.js";
import { action, button, done, field, filters, form } from "../controls.js";
import { memoryLink } from "../records.js";
import { localDay, when } from "../time.js";
import { badge, card, digestText, empty, h, header, link, pager, row, soft, table } from "../ui.js";

const SIZE = 25;
const DIGESTS = 7;
const KINDS = [
  "",
  "digest",
  "summarize",
  "consolidate",
  "curate",
  "review",
  "profile",
  "retention",
  "reindex",
  "embed",
  "scrub",
];
/** @type {Record<string, string>} */
const TONES = { done: "good", failed: "bad" };

/** @param {Page} page @param {Json} policy */
function runNow(page, policy) {
  const day = field("Day", "date", localDay(new Date()), {
    type: "date",
    required: true,
    hint: `The project's days end in ${policy.schedule_zone}.`,
  });
  const digest = (/** @type {Json} */ { date }) =>
    page.call("start_job", { kind: "digest", date }).then(() => done("The digest is queued."));
  const start = (/** @type {string} */ text, /** @type {string} */ kind) =>
    action(text, () => page.call("start_job", { kind }).then(() => "It is queued."));
  return card(
    "Run one now",
    form(day, "Run digest", digest),
    row(start("Consolidate", "consolidate"), start("Look for conflicts", "review")),
  );
}

/** @param {Page} page */
export async function jobs(page) {
  const { type = "day", status, kind } = page.params;
  const [digests, queue, policy] = await Promise.all([
    page.list("log", { show: "all", filters: { kind: "summary", type }, limit: DIGESTS }),
    page.list("list_jobs", { status, kind, limit: SIZE, cursor: page.cursor }),
    page.call("get_policy"),
  ]);
  const control = (
    /** @type {Json} */ job,
    /** @type {string} */ text,
    /** @type {string} */ operation,
    /** @type {string} */ message,
  ) => page.may("write") && action(text, () => page.call(operation, { id: job.id }).then(() => message));
  /** @type {Record<string, (job: Json) => unknown>} */
  const columns = {
    Job: (job) => job.kind,
    Queued: (job) => when(job.created_at),
    Status: (job) => badge(job.status, TONES[job.status]),
    Outcome: (job) =>
      job.error ||
      [job.result?.summary, job.result?.skipped, job.result?.method].find((each) => typeof each === "string"),
    Actions: (job) =>
      job.status === "failed"
        ? control(job, "Retry", "retry_job", "Queued again.")
        : job.status !== "done" &&
          !["embed", "scrub"].includes(job.kind) &&
          control(job, "Cancel", "cancel_job", "Cancelled."),
  };
  const digest = (/** @type {Json} */ each, /** @type {number} */ place) =>
    h(
      "details",
      { open: place === 0 },
      h("summary", each.period),
      h(".stack", digestText(each.content), h("p", memoryLink(page, each, "Open with its sources"))),
    );
  const schedule = policy.schedule_enabled
    ? `They run daily at ${policy.schedule_time}, ${policy.schedule_zone}.`
    : "The daily run is off.";
  const fields = [
    field("Jobs with status", "status", status, { options: ["", "queued", "running", "done", "failed"] }),
    field("Jobs of kind", "kind", kind, { options: KINDS }),
    field("Summaries of", "type", type, { options: ["day", "week", "month", "session", "profile"] }),
  ];
  digests.items.sort((a, b) => b.period.localeCompare(a.period));
  return [
    header("Digests and jobs", schedule, button("Refresh", refresh)),
    filters(page, fields),
    card("Jobs", table(columns, queue.items, "No such job."), pager(page, queue, SIZE)),
    page.may("write") && runNow(page, policy),
    card(
      "Latest summaries",
      digests.total ? digests.items.map(digest) : empty("None yet."),
      digests.next && soft(link(`All ${digests.total}`, page.href("memories", { kind: "summary", type }))),
    ),
  ];
}
