// What is wrong with a project, for the top of a page.

/** @import { Json, Page } from "./api.js" */
import { when } from "./time.js";
import { alert, counted, link } from "./ui.js";

/** @param {Page} page @param {Json} policy @param {Json} stats */
export function faults(page, policy, { llm, embeddings, jobs, stored_bytes, quota_bytes }) {
  const toPolicy = page.may("admin") && [" ", link("Policy", page.href("policy"))];
  return [
    !policy.write_enabled && alert("Writing is switched off.", toPolicy),
    !policy.inject && alert("Hooks give agents nothing, since injection is switched off.", toPolicy),
    quota_bytes && stored_bytes >= quota_bytes && alert("The project is at its quota.", toPolicy),
    llm.state === "failing" &&
      alert(
        `The LLM has been failing since ${when(llm.since)}: ${llm.error}`,
        page.governsServer && [" ", link("LLM", page.href("llm"))],
      ),
    embeddings.error && alert(`Search is by keyword only: ${embeddings.error}`),
    jobs.failed > 0 && alert(link(`${counted(jobs.failed, "job")} failed`, page.href("jobs", { status: "failed" }))),
  ];
}

/** Tells a person of keys in their name that someone else made. @param {Page} page @param {Json[]} keys */
export function othersKeys(page, keys) {
  const makers = [...new Set(keys.map((key) => key.made_by).filter(Boolean))];
  const text = `A key in your name was made by ${makers.join(" and ")}, who could use it to read your private memories. `;
  return makers.length > 0 && [text, page.name !== "people" && link("See your keys", page.href("people"))];
}
